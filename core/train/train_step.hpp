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
  TrainStep(const Uses& uses, const Plan& plan, const World& world, bool prefetches);
  TrainStep(const TrainStep&) = delete;
  TrainStep& operator=(const TrainStep&) = delete;
  ~TrainStep() { use_.tensors.hide_inputs(); }

  // `since` is when the step before ended, and is moved on.
  void take(Clock::time_point& since);

 private:
  Backward compute_gradients();
  void update_or_skip(const Backward& backward);

  Uses use_;
  uint64_t seed_;
  bool prefetches_;
  Loader loader_;
};

}  // namespace core
