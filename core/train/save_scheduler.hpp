// The loop's checkpoints: each is begun at a safe point, written in the background, and announced once it is whole.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/checkpoint_writer.hpp"
#include "core/train/votes.hpp"

namespace core {

// Only one checkpoint is written at a time. Both calls are collectives.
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

  explicit SaveScheduler(const Uses& uses) : use_(uses) {}

  void save_if(bool wanted);

  // Fires on_checkpoint if the one under way is whole, or once it is with `wait`.
  void announce(bool wait);

 private:
  bool is_whole_on_all_ranks(bool wait);

  Uses use_;
  std::optional<fs::path> saving_;
};

}  // namespace core
