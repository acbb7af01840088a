// Turns a run's state into checkpoints, snapshots and files of tensors. What cannot be written throws FileError.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/store/checkpoint_store.hpp"
#include "core/train/parameter_groups.hpp"
#include "core/train/rank_log.hpp"
#include "core/train/run_state.hpp"

namespace core {

class CheckpointWriter {
 public:
  struct Uses {
    const Plan& plan;
    const RunSetup& setup;
    const RunState& state;
    const ParameterGroups& groups;
    const ModuleHolds& holds;
    Runtime& runtime;
    World& world;
    CheckpointStore& store;
    RankLog& log;
  };

  explicit CheckpointWriter(const Uses& uses) : use_(uses) {}

  // A collective. It copies the state, leaves the writing to the store, and gives the folder. A sharded state is
  // gathered and written a tensor at a time, before this returns. It saves nothing that is not finite, and warns
  // instead. `failure` is as in CheckpointRecord.
  std::optional<fs::path> begin_checkpoint(const Names& labels, const std::string& failure = "");

  // ---- These write what this rank holds, and need no other ----

  // The model and the optimizer as they are in the middle of a step, whole when this returns. Gives the folder.
  const fs::path& write_snapshot(const std::string& label);

  // A relative path starts at the output folder.
  void write_tensors(const std::vector<size_t>& ids, const fs::path& file);

  // Empty if there is none.
  const fs::path& last_snapshot() const { return last_snapshot_; }

 private:
  CheckpointRecord make_record(bool resumable) const;
  bool spares_model() const;

  Uses use_;
  bool has_tried_copy_ = false;
  fs::path last_snapshot_;
};

}  // namespace core
