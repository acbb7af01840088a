// The loop's checkpoints: each is begun at a safe point, written in the background, and announced once it is whole.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/checkpoint_writer.hpp"
#include "core/train/votes.hpp"

namespace core {

// Only one checkpoint is written at a time. The first two calls are collectives.
class SaveScheduler {
 public:
  struct Uses {
    const RunSetup& setup;
    RunState& state;
    CheckpointWriter& writer;
    CheckpointStore& store;
    World& world;
    Votes& votes;
    Callbacks& callbacks;
  };

  explicit SaveScheduler(const Uses& uses) : use_(uses), saved_step_(uses.state.position.step) {}

  bool has_unsaved_steps() const { return use_.state.position.step > saved_step_; }

  void save_if(bool wanted);

  // Fires on_checkpoint if the one under way is whole, or once it is with `wait`.
  void announce(bool wait);

  // For a rank that holds all of a run which has failed. No hook hears of it, and no older checkpoint is deleted.
  // `failure` is empty unless hooks may have been left in the middle of their work. What goes wrong here is only a
  // warning.
  void save_after_failure(const std::string& failure);

 private:
  bool is_whole_on_all_ranks(bool wait);

  Uses use_;
  int64_t saved_step_;
  std::optional<fs::path> saving_;
};

}  // namespace core
