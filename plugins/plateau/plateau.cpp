// Cuts a knob when a metric stops improving. It owns one factor, so it works on top of warm-up and any decay.
#include <algorithm>
#include <sstream>

#include <sslrun/hook.hpp>

#include "../best_score.hpp"

namespace {

struct Plateau {
  sslrun::Reads monitor;
  std::string mode;
  int64_t patience{};
  double min_delta{};
  double factor{};
  double min_factor{};
  int64_t cooldown{};
  sslrun::Knob knob;
  sslrun::host::Log log;

  BestScore score;
  int64_t misses = 0;
  int64_t cooling = 0;
  double product = 1;  // of all cuts

  void on_start(const sslrun::Run& /*run*/) {
    settle_mode(mode, monitor);
    if (factor == 0 || factor == 1) throw sslrun::Error("factor must be above 0 and below 1, such as 0.5");
    knob.set(product);
  }

  void on_step(const sslrun::Run& /*run*/) { score.collect(monitor); }

  void on_epoch_end(const sslrun::Run& run) {
    const BestScore::Verdict verdict = score.judge(monitor, mode, min_delta);
    if (verdict == BestScore::Verdict::kNoScore) return;
    misses = verdict == BestScore::Verdict::kBetter || cooling > 0 ? 0 : misses + 1;
    if (cooling > 0) --cooling;
    if (misses <= patience || product <= min_factor) return;

    misses = 0;
    cooling = cooldown;
    product = std::max(product * factor, min_factor);
    knob.set(product);
    std::ostringstream line;
    line << "no score has beaten " << score.best() << "; after epoch " << run.epoch << " the factor is " << product;
    log(line.str());
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Plateau, "plateau", "1.0.0", "Cuts the learning rate when a metric stops improving.",
            SSLRUN_OPTION(monitor, "loss", "The metric to watch; its mean over an epoch is one score."),
            SSLRUN_OPTION(mode, "auto", "Whether a lower or a higher score is better.").choices("auto, min, max"),
            SSLRUN_OPTION(patience, "2", "How many scores in a row may be no better; the next one cuts.").min("0"),
            SSLRUN_OPTION(min_delta, "0", "A score is better only if it beats the best by more than this.").min("0"),
            SSLRUN_OPTION(factor, "0.5", "What each cut multiplies by.").min("0").max("1"),
            SSLRUN_OPTION(min_factor, "0", "All cuts together go no lower than this.").min("0").max("1"),
            SSLRUN_OPTION(cooldown, "0", "How many scores after a cut use up no patience.").min("0"),
            SSLRUN_OPTION(knob, "lr", "The knob to turn."),
            SSLRUN_REQUIRES(log),
            SSLRUN_SAVED(score), SSLRUN_SAVED(misses), SSLRUN_SAVED(cooling), SSLRUN_SAVED(product),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_epoch_end))
// clang-format on
