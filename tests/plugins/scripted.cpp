// A hook for tests: it writes set scores, and brings about faults at set steps.
#include <algorithm>
#include <cmath>
#include <csignal>

#include <sslrun/hook.hpp>

namespace {

struct Scripted {
  std::vector<double> scores;
  sslrun::Writes metric;
  sslrun::MutableTensors inputs;
  std::vector<int64_t> nan_steps;
  std::vector<int64_t> term_steps;
  std::vector<int64_t> kill_steps;

  void on_batch(const sslrun::Run& run) const {
    if (std::ranges::count(nan_steps, run.step) > 0) inputs.edit()[0].mutable_floats()[0] = NAN;
  }

  void on_step(const sslrun::Run& run) const {
    if (run.rehearsal) return;
    if (std::ranges::count(term_steps, run.step) > 0) std::raise(SIGTERM);
    // A killed step is made again, so a folder marks that it has had its kill.
    const auto mark = std::filesystem::path(run.out_dir) / ("killed-" + std::to_string(run.step));
    if (std::ranges::count(kill_steps, run.step) > 0 && std::filesystem::create_directory(mark)) std::raise(SIGKILL);
  }

  void on_epoch_end(const sslrun::Run& run) const {
    if (run.epoch <= std::ssize(scores)) metric.set(scores[run.epoch - 1]);
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Scripted, "scripted", "1.0.0", "Writes set scores, and brings about faults at set steps.",
            SSLRUN_OPTION(scores, "", "One for each epoch."),
            SSLRUN_OPTION(metric, "score", "The metric for them.").rare(),
            SSLRUN_OPTION(inputs, "inputs.view0", "Where a NaN goes."),
            SSLRUN_OPTION(nan_steps, "", "The steps whose input holds a NaN."),
            SSLRUN_OPTION(term_steps, "", "The steps that end with SIGTERM."),
            SSLRUN_OPTION(kill_steps, "", "The steps that end with SIGKILL, the first time."),
            SSLRUN_ON(on_batch), SSLRUN_ON(on_step), SSLRUN_ON(on_epoch_end))
// clang-format on
