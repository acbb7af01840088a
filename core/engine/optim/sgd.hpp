#pragma once

#include "core/engine/optim/optimizer.hpp"

namespace core {

// The group's first moment is the momentum buffer.
void sgd_step(const ParamGroup& group, double momentum, bool nesterov);

// The same where has_gpu_kernels. `factors` is undefined, or has a double for each parameter, by which the decayed
// gradient of a matrix is multiplied.
void sgd_step_on_gpu(const ParamGroup& group, double momentum, bool nesterov, const Tensor& factors);

}  // namespace core
