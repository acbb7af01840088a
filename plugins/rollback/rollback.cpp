// On a NaN or a spike in the loss, goes back to the last good state and carries on with the batches that follow.
#include <algorithm>
#include <cmath>

#include <sslrun/hook.hpp>

namespace {

// The recent level of the loss. Spikes are measured in deviations, since a loss may be negative or near zero.
struct Trend {
  static constexpr int64_t kWindow = 20;

  double mean = 0;
  double deviation = 0;
  int64_t count = 0;

  void add(double loss) {
    const auto weight = 1 / static_cast<double>(std::min(++count, kWindow));
    if (count > 1) deviation += weight * (std::abs(loss - mean) - deviation);
    mean += weight * (loss - mean);
  }

  // The floor keeps a very smooth loss from making a spike of every ripple.
  bool is_exceeded(double loss, double deviations) const {
    return count >= kWindow && loss > mean + deviations * std::max(deviation, std::abs(mean) / 100);
  }
};

struct Rollback {
  int64_t every_steps{};
  double spike{};
  int64_t max_rollbacks{};
  sslrun::Tensors watch;
  sslrun::Writes metric;
  sslrun::host::FirstNonFinite first_non_finite;
  sslrun::host::Remember remember;
  sslrun::host::Rewind rewind;
  sslrun::host::Fail fail;

  Trend trend;
  Trend remembered_trend;
  int64_t settled_step = 0;  // of the last remember or rewind
  int64_t rollbacks = 0;

  void on_loss(const sslrun::Run& run) {
    if (run.rewinding) return;
    if (!std::isfinite(run.loss)) {
      go_back(run, "the loss is not finite");
    } else if (spike > 0 && trend.is_exceeded(run.loss, spike)) {
      go_back(run, "the loss jumped from about " + std::to_string(trend.mean) + " to " + std::to_string(run.loss));
    } else {
      trend.add(run.loss);
    }
  }

  // Weights are remembered before the update, when they have just given an ordinary loss. After it they are untried.
  void on_backward(const sslrun::Run& run) {
    if (run.rewinding) return;
    const std::string bad = std::isfinite(run.loss) ? first_non_finite(watch) : "the loss";
    if (!bad.empty()) {
      go_back(run, bad + " is not finite");
    } else if (run.step - settled_step >= every_steps && !trend.is_exceeded(run.loss, 1)) {
      if (!remember()) return go_back(run, "the state is not finite");
      remembered_trend = trend;
      settled_step = run.step;
    }
  }

  void go_back(const sslrun::Run& run, const std::string& why) {
    const std::string reason = why + " at step " + std::to_string(run.step);
    if (rollbacks >= max_rollbacks) {
      return fail(reason + ", and max_rollbacks (" + std::to_string(max_rollbacks) + ") is used up");
    }
    rewind(reason);
    metric.set(static_cast<double>(++rollbacks));
    trend = remembered_trend;  // older weights have a higher loss, which is no spike
    settled_step = run.step;
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Rollback, "rollback", "1.0.0", "Goes back to the last good state after a NaN or a spike in the loss.",
            SSLRUN_OPTION(every_steps, "50", "Remember a good state after this many steps.").min("1"),
            SSLRUN_OPTION(spike, "20",
                          "A rise of the loss by this many of its usual deviations is a spike; 0 for never.").min("0"),
            SSLRUN_OPTION(max_rollbacks, "5",
                          "How often to go back in the whole run; the next time, the run fails.").min("1"),
            SSLRUN_OPTION(watch, "outputs.*, gradients.*, buffers.*",
                          "Checked for NaN and infinity before each update."),
            SSLRUN_OPTION(metric, "rollbacks", "The metric for the number of rollbacks so far.").rare(),
            SSLRUN_REQUIRES(first_non_finite), SSLRUN_REQUIRES(remember), SSLRUN_REQUIRES(rewind),
            SSLRUN_REQUIRES(fail),
            SSLRUN_SAVED(trend), SSLRUN_SAVED(remembered_trend), SSLRUN_SAVED(settled_step), SSLRUN_SAVED(rollbacks),
            SSLRUN_BEFORE("nan_check"),
            SSLRUN_ON(on_loss), SSLRUN_ON(on_backward))
// clang-format on
