#include "core/train/save_scheduler.hpp"

#include <algorithm>

namespace core {

void SaveScheduler::save_if(bool wanted) {
  wanted = wanted && use_.setup.only_steps.empty();
  const Names labels = use_.votes.take_labels();
  announce(wanted);
  if (wanted) saving_ = use_.state.timings.measure(Phase::kSave, [&] { return use_.writer.begin_checkpoint(labels); });
  if (wanted) saved_step_ = use_.state.position.step;
  // What a rehearsal finds must not depend on the speed of the disk.
  if (use_.setup.is_rehearsal) announce(true);
}

void SaveScheduler::announce(bool wait) {
  Timings& timings = use_.state.timings;
  if (!saving_ || !timings.measure(Phase::kSave, [&] { return is_whole_on_all_ranks(wait); })) return;
  const std::string folder = *std::exchange(saving_, std::nullopt);
  use_.callbacks.fire(Event::on_checkpoint, folder);
  use_.votes.settle(Event::on_checkpoint);
  if (use_.setup.keeps_files) timings.measure(Phase::kSave, [&] { use_.store.prune(); });
}

void SaveScheduler::save_after_failure(const std::string& failure) {
  try {
    use_.store.collect(true);
    if (has_unsaved_steps() && use_.writer.begin_checkpoint({}, failure)) use_.store.collect(true);
  } catch (const std::exception& error) {
    tell("warning: the steps since the last checkpoint could not be saved: " + cause_of(error));
  }
}

bool SaveScheduler::is_whole_on_all_ranks(bool wait) {
  const bool is_whole = !use_.setup.keeps_files || use_.store.collect(wait);
  const std::string what = at_step(use_.world, "the wait for the checkpoint", use_.state.run.step);
  return std::ranges::count(use_.world.all_gather(what, is_whole ? "yes" : ""), "") == 0;
}

}  // namespace core
