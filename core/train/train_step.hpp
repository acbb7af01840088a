// One batch, from on_batch to on_step.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/parameter_groups.hpp"
#include "core/train/rewinder.hpp"
#include "core/train/run_tensors.hpp"
#include "core/train/votes.hpp"

namespace core {

class TrainStep {
 public:
  struct Uses {
    const Schedule& schedule;
    const ParameterGroups& groups;
    RunState& state;
    Engine& engine;
    Scalars& scalars;
    RunTensors& tensors;
    Rewinder& rewinder;
    Votes& votes;
    Callbacks& callbacks;
  };

  // Starts the loader's workers, at the step after the state's. With `prefetches`, a batch goes to the GPU during the
  // step before it, and as bytes; no hook may then change it.
  TrainStep(const Uses& uses, const Plan& plan, World& world, bool prefetches);
  TrainStep(const TrainStep&) = delete;
  TrainStep& operator=(const TrainStep&) = delete;
  ~TrainStep() { use_.tensors.hide_inputs(); }

  // A collective, which waits for the next step's batch. Throws BadData.
  void fetch_batch();

  // `since` is when the step before ended, and is moved on.
  void take(Clock::time_point& since);

  // After `take` has thrown: goes back to before the step, or on to after it if its update was made. Says whether the
  // model is then whole, which it is not if the update itself failed.
  bool leave_failed_step();

 private:
  enum class Reached { kNothing, kGradients, kUpdate, kEnd };

  Backward compute_gradients();
  void update_or_skip(const Backward& backward);

  Uses use_;
  World& world_;
  uint64_t seed_;
  bool reads_files_;
  bool prefetches_;
  Loader loader_;
  Batch* batch_ = nullptr;
  Reached reached_ = Reached::kNothing;
  std::array<std::string, 3> votes_before_;  // to skip, rewind and stop
};

}  // namespace core
