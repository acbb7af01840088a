// The learning-rate range test: raises the rate at each step, stops the run, and suggests where the loss fell fastest.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include <sslrun/hook.hpp>

#include "../whole_file.hpp"

namespace {

struct LrFind {
  double min_lr{};
  double max_lr{};
  int64_t steps{};
  double diverge{};
  sslrun::Knob knob;
  sslrun::host::KnobValue knob_value;
  sslrun::host::Stop stop;
  sslrun::host::Log log;
  sslrun::host::AddResult add_result;

  std::vector<double> rates;  // with the loss of each step, from before its update
  std::vector<double> losses;

  void on_start(const sslrun::Run& run) const {
    if (min_lr >= max_lr) throw sslrun::Error("min_lr is not below max_lr; swap them");
    if (run.steps < steps && !run.rehearsal)
      log("the run has only " + std::to_string(run.steps) + " steps, so the test will end below max_lr");
  }

  // Schedules have set their factors by now, and this one makes up for them.
  void on_backward(const sslrun::Run& /*run*/) const {
    const double share = std::min(1.0, static_cast<double>(rates.size()) / static_cast<double>(steps - 1));
    knob.set(1);
    if (const double lr = knob_value("lr"); lr > 0) knob.set(min_lr * std::pow(max_lr / min_lr, share) / lr);
  }

  void on_update(const sslrun::Run& run) {
    // No factor makes up for a schedule that has reached 0.
    if (std::ssize(rates) >= steps || run.lr == 0) return;
    rates.push_back(run.lr);
    losses.push_back(run.loss);
  }

  void on_step(const sslrun::Run& run) const {
    if (std::ssize(rates) >= steps) return stop("the test has reached max_lr");
    if (!std::isfinite(run.loss)) return stop("the loss has diverged");
    if (losses.empty()) return;
    const std::vector<double> curve = smoothed();
    const double best = std::ranges::min(curve);
    // A loss can be negative, or pass through 0.
    if (curve.back() - best > diverge * std::max(std::abs(best), curve[0] - best)) stop("the loss has diverged");
  }

  std::vector<double> smoothed() const {
    constexpr double kMomentum = 0.8;
    std::vector<double> curve;
    double sum = 0;
    double weight = 0;
    for (const double loss : losses) {
      sum = (kMomentum * sum) + loss;
      weight = (kMomentum * weight) + 1;
      curve.push_back(sum / weight);
    }
    return curve;
  }

  // The middle of the tenth of the test over which the loss fell most. The first tenth is left out, as too noisy.
  std::optional<double> suggestion() const {
    const std::vector<double> curve = smoothed();
    const size_t span = std::max<size_t>(2, static_cast<size_t>(steps) / 10);
    std::optional<double> rate;
    double most = 0;
    for (size_t i = span; i + span < curve.size(); ++i) {
      if (!(curve[i] - curve[i + span] > most)) continue;
      most = curve[i] - curve[i + span];
      rate = rates[i + (span / 2)];
    }
    return rate;
  }

  void on_end(const sslrun::Run& run) const {
    if (run.rank != 0 || std::string_view(run.detail) == "interrupted") return;
    const std::optional<double> rate = suggestion();
    const nlohmann::json result = {{"suggestion", rate ? nlohmann::json(*rate) : nullptr},
                                   {"lr", rates},
                                   {"loss", losses},
                                   {"smoothed_loss", smoothed()}};
    write_whole_file(run, "lr_find.json", result.dump() + '\n');
    add_result("lr_find.json");
    std::ostringstream text;
    text.precision(2);
    if (rate) text << "the loss fell fastest near optimizer.lr=" << *rate;
    log(rate ? text.str() : "the loss never fell; try other rates, or more steps");
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(LrFind, "lr_find", "1.0.0", "Tries rising learning rates, stops the run, and suggests one.",
            SSLRUN_OPTION(min_lr, "1e-6", "The first step's rate.").min("1e-12").max("1000"),
            SSLRUN_OPTION(max_lr, "1", "The last step's rate.").min("1e-12").max("1000"),
            SSLRUN_OPTION(steps, "100", "The number of rates to try.").min("2").max("100000"),
            SSLRUN_OPTION(diverge, "3", "Stop once the loss has risen by so many times its lowest value.").min("0"),
            SSLRUN_OPTION(knob, "lr", "The knob that is turned.").choices("lr"),
            SSLRUN_REQUIRES(knob_value), SSLRUN_REQUIRES(stop), SSLRUN_REQUIRES(log), SSLRUN_REQUIRES(add_result),
            SSLRUN_SAVED(rates), SSLRUN_SAVED(losses),
            SSLRUN_OUTPUT("lr_find.json"), SSLRUN_RANKS("all"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_backward), SSLRUN_ON(on_update), SSLRUN_ON(on_step), SSLRUN_ON(on_end))
// clang-format on
