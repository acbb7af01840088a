// Ends the run, with status 0, when a metric stops improving.
#include <sstream>

#include <sslrun/hook.hpp>

#include "../best_score.hpp"

namespace {

struct EarlyStop {
  sslrun::Reads monitor;
  std::string mode;
  int64_t patience{};
  double min_delta{};
  sslrun::host::Stop stop;

  BestScore score;
  int64_t misses = 0;

  void on_start(const sslrun::Run& /*run*/) { settle_mode(mode, monitor); }
  void on_step(const sslrun::Run& /*run*/) { score.collect(monitor); }

  void on_epoch_end(const sslrun::Run& run) {
    const BestScore::Verdict verdict = score.judge(monitor, mode, min_delta);
    if (verdict == BestScore::Verdict::kBetter) misses = 0;
    // A run that has made all its steps has finished, and should not be reported as stopped.
    if (verdict != BestScore::Verdict::kNotBetter || ++misses <= patience || run.step == run.steps) return;
    std::ostringstream reason;
    reason << "no score has beaten " << score.best() << " (" << misses << " in a row)";
    stop(reason.str());
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(EarlyStop, "early_stop", "1.0.0", "Stops the run when a metric stops improving.",
            SSLRUN_OPTION(monitor, "loss", "The metric to watch; its mean over an epoch is one score."),
            SSLRUN_OPTION(mode, "auto", "Whether a lower or a higher score is better.").choices("auto, min, max"),
            SSLRUN_OPTION(patience, "5", "How many scores in a row may be no better; the next one stops.").min("0"),
            SSLRUN_OPTION(min_delta, "0", "A score is better only if it beats the best by more than this.").min("0"),
            SSLRUN_REQUIRES(stop),
            SSLRUN_SAVED(score), SSLRUN_SAVED(misses),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_epoch_end))
// clang-format on
