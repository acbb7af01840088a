// The trunk that a run has trained.
#pragma once

#include "core/model/weights.hpp"
#include "core/store/checkpoint.hpp"

namespace core {

// `from` is "student", "teacher", a hook that keeps copies, or empty for what the run's eval.from scores. LoRA is
// merged into the weights that it adapts. All tensors are aligned and row-major. Refuses as `trunk_of` does.
Weights weights_of(const Checkpoint& checkpoint, const std::string& from);

// Of such weights.
std::map<std::string, TensorView> views_of(const Weights& weights);

}  // namespace core
