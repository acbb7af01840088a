// One life of a model and its hooks: a real run in this process, or one situation of the rehearsal.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/checkpoint_writer.hpp"
#include "core/train/media_log.hpp"
#include "core/train/outcome.hpp"
#include "core/train/rewinder.hpp"
#include "core/train/run_tensors.hpp"
#include "core/train/sampler.hpp"
#include "core/train/votes.hpp"

namespace core {

// This rank's hooks, whose libraries are loaded.
struct LoadedHooks {
  const Instances& instances;
  std::vector<const sslrun_hook*> tables;
  CallSite& call_site;
};

// It owns the parts of a run, and hands each the others that it uses. None of them sees the session.
class Session {
 public:
  // Builds the model, and creates the hooks. Refuses patterns that match nothing. Writes no file.
  Session(const Plan& plan, const LoadedHooks& hooks, RunSetup setup, MakeEngine make_engine, World& world);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Hooks named in `reset` keep the state that they were created with. Refuses what does not fit.
  void restore(const Checkpoint& checkpoint, const Names& reset);

  // A collective. Refuses on all ranks if only some have a GPU.
  void require_one_kind_of_device();

  // Refuses a run that wants checkpoints on a disk that has no room for one.
  void require_disk_space() const;

  // Refuses an evaluation whose features cannot fit in memory.
  void require_memory_for_evaluation() const;

  // A collective. Refuses a model that fails on the last, smaller batches of the real run's evaluation.
  void try_leftover_batches();

  // The plan's warnings, and those that only the model or the run's end can show.
  Names doubts() const;

  // What summary.json is to hold.
  std::string summary() const;

  // Clears away what a killed run left half done.
  void tidy_checkpoints(const Checkpoint* resumed) { store_.tidy(resumed); }

  // From on_start to on_end, whatever goes wrong in between. The output folder must exist.
  Outcome run();

  const RunState& state() const { return state_; }
  const Engine& engine() const { return *engine_; }
  const Names& warnings() const { return log_.warnings(); }
  const fs::path& last_snapshot() const { return writer_.last_snapshot(); }

  // The rehearsal forces the rare paths through these, and looks at what the hooks have done.
  Runtime& runtime() { return runtime_; }
  Callbacks& callbacks() { return callbacks_; }
  Votes& votes() { return votes_; }

 private:
  bool holds_whole_state() const;
  bool may_prefetch() const;
  void check_room_for_all_checkpoints();

  const Plan& plan_;
  const RunSetup setup_;
  World& world_;
  RunState state_;
  RankLog log_;
  CheckpointStore store_;
  std::unique_ptr<Engine> engine_;
  Runtime runtime_;
  RunTensors tensors_;
  Sampler sampler_;
  ParameterGroups groups_;
  ModuleHolds holds_;
  Callbacks callbacks_;
  Votes votes_;
  Rewinder rewinder_;
  CheckpointWriter writer_;
  MediaLog media_;
  std::optional<Outcome> outcome_;  // from on_error or on_end on

  // Last, so that the hooks are destroyed while all that their services use still stands.
  std::unique_ptr<Dispatcher, void (*)(Dispatcher*)> live_hooks_;
};

}  // namespace core
