// The evaluations before and during training.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/media_log.hpp"
#include "core/train/run_state.hpp"
#include "core/train/run_tensors.hpp"

namespace core {

class Evaluator {
 public:
  struct Uses {
    const Plan& plan;
    const RunSetup& setup;
    RunState& state;
    Engine& engine;
    World& world;
    Scalars& scalars;
    RunTensors& tensors;
    Callbacks& callbacks;
    MediaLog& media;
  };

  explicit Evaluator(const Uses& uses) : use_(uses) {}

  // A collective. Scores the trunk if an evaluation is due at this epoch's end, and fires on_eval. It changes nothing
  // that training uses. Returns false if a signal cut it short; then no metric is written. Throws BadData.
  bool evaluate_if_due();

  // A collective, before the loop. With eval.baseline, scores the weights of a run that has taken no step. Returns and
  // throws likewise.
  bool score_baseline();

  // After a step.
  bool is_due_by_steps() const;

 private:
  Uses use_;
};

}  // namespace core
