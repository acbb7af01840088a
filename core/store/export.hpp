// A trunk's weights, under the names of a PyTorch state_dict.
#pragma once

#include "core/store/checkpoint.hpp"

namespace core {

// From the model, or from the copies that the hook `instance` keeps. Refuses a hook that keeps none of the trunk, and
// weights that are not finite.
SafeTensors trunk_of(const Checkpoint& checkpoint, const std::string& instance);

}  // namespace core
