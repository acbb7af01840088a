// One batch, from on_pixels to on_step.
#pragma once

#include "core/train/batches.hpp"
#include "core/train/callbacks.hpp"
#include "core/train/parameter_groups.hpp"
#include "core/train/rewinder.hpp"
#include "core/train/run_tensors.hpp"
#include "core/train/votes.hpp"

namespace core {

class TrainStep {
 public:
  struct Uses {
    const Plan& plan;
    const Schedule& schedule;
    const ParameterGroups& groups;
    const ModuleHolds& holds;
    Batches& batches;
    RunState& state;
    Engine& engine;
    Scalars& scalars;
    RunTensors& tensors;
    Rewinder& rewinder;
    Votes& votes;
    Callbacks& callbacks;
  };

  explicit TrainStep(const Uses& uses) : use_(uses), shows_pixels_(uses.plan.shows_pixels()) {}
  TrainStep(const TrainStep&) = delete;
  TrainStep& operator=(const TrainStep&) = delete;
  ~TrainStep() { use_.tensors.hide_inputs(); }

  // The batch must have been fetched. `since` is when the step before ended, and is moved on.
  void take(Clock::time_point& since);

  // After `take` has thrown: goes back to before the step, or on to after it if its update was made. Says whether the
  // model is then whole, which it is not if the update itself failed.
  bool leave_failed_step();

  // On a GPU the step's phases are timed by the device, some time after they were launched.
  void note_device_seconds();

 private:
  enum class Reached { kNothing, kGradients, kUpdate, kEnd };

  template <class Work>
  decltype(auto) timed(Phase phase, const Work& work) {
    return use_.engine.device() != nullptr ? work() : use_.state.timings.measure(phase, work);
  }

  Backward compute_gradients();
  void update_or_skip(const Backward& backward);

  Uses use_;
  bool shows_pixels_;
  Reached reached_ = Reached::kNothing;
  std::array<std::string, 3> votes_before_;  // to skip, rewind and stop
};

}  // namespace core
