#pragma once

#include "core/engine/optim/optimizer.hpp"

namespace core {

// The group's first moment is the momentum buffer.
void sgd_step(const ParamGroup& group, double momentum, bool nesterov);

}  // namespace core
