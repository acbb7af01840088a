// A trunk's weights, under the names of a PyTorch state_dict.
#pragma once

#include "core/store/checkpoint.hpp"

namespace core {

// `from` is empty for the model's own, "teacher", or a hook that keeps copies. Refuses one that has nothing of the
// trunk, and weights that are not finite.
SafeTensors trunk_of(const Checkpoint& checkpoint, const std::string& from);

}  // namespace core
