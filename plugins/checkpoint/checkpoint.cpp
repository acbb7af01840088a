// Decides when to save and how much to keep. The host writes atomically, and refuses state that is not finite.
#include <algorithm>

#include <sslrun/hook.hpp>

#include "../best_score.hpp"

namespace {

struct Checkpoint {
  int64_t every_steps{};
  int64_t every_epochs{};
  int64_t keep{};
  sslrun::Reads monitor;
  std::string mode;
  sslrun::host::Save save;
  sslrun::host::KeepCheckpoints keep_checkpoints;
  sslrun::host::ExpectCheckpoints expect_checkpoints;
  sslrun::host::HoldCheckpoint hold_checkpoint;

  BestScore score;
  bool best_due = false;  // only from an evaluation or an epoch's end to the safe point, so never in a checkpoint

  void on_start(const sslrun::Run& run) {
    settle_mode(mode, monitor);
    keep_checkpoints(keep);
    const auto saves_left = [&](int64_t every) { return every > 0 ? (run.steps / every) - (run.step / every) : 0; };
    const int64_t by_epochs = every_epochs <= run.epochs ? saves_left(every_epochs * run.steps_per_epoch) : 0;
    expect_checkpoints(std::max(saves_left(every_steps), by_epochs));
  }

  void on_step(const sslrun::Run& /*run*/) { score.collect(monitor); }
  void on_epoch_end(const sslrun::Run& /*run*/) { judge(); }

  // An evaluation scores the weights as they are now, so these are the ones to keep.
  void on_eval(const sslrun::Run& /*run*/) {
    const std::string name = monitor.name();
    if (name == "knn/top1" || name == "retrieval/map" || name == "rank_me") judge();
  }

  void judge() { best_due |= score.judge(monitor, mode, 0) == BestScore::Verdict::kBetter; }

  void on_safe_point(const sslrun::Run& run) {
    const bool step_due = every_steps > 0 && run.step % every_steps == 0;
    const bool epoch_due = every_epochs > 0 && run.step % run.steps_per_epoch == 0 && run.epoch % every_epochs == 0;
    if (step_due || epoch_due || best_due || run.ending) save("");
    if (std::exchange(best_due, false)) hold_checkpoint("best");
  }

  std::string checkpoint_model(std::string_view label) const { return save(label); }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Checkpoint, "checkpoint", "1.0.0", "Saves resumable checkpoints, and snapshots for other hooks.",
            SSLRUN_OPTION(every_steps, "0", "Save after every so many steps; 0 for never.").min("0"),
            SSLRUN_OPTION(every_epochs, "1", "Save after every so many epochs; 0 for never.").min("0"),
            SSLRUN_OPTION(keep, "3", "How many of the newest checkpoints to keep; 0 for all.").min("0"),
            SSLRUN_OPTION(monitor, "", "A metric: the epoch with its best mean is kept as checkpoints/best."),
            SSLRUN_OPTION(mode, "auto", "Whether a lower or a higher score is better.").choices("auto, min, max"),
            SSLRUN_PROVIDES(checkpoint_model, "(str) -> str"),
            SSLRUN_REQUIRES(save), SSLRUN_REQUIRES(keep_checkpoints), SSLRUN_REQUIRES(hold_checkpoint),
            SSLRUN_REQUIRES(expect_checkpoints), SSLRUN_SAVED(score),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_epoch_end),
            SSLRUN_ON(on_safe_point))
// clang-format on
