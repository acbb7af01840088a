#include "core/engine/optim/sgd.hpp"

#include <ATen/ops/_fused_sgd.h>

namespace core {

// A buffer of zeros gives the same first update as PyTorch's special case for it.
void sgd_step(const ParamGroup& group, double momentum, bool nesterov) {
  const at::TensorList buffers = momentum == 0 ? at::TensorList() : at::TensorList(group.moments[0]);
  at::_fused_sgd_(group.parameters, group.gradients, buffers, group.rate.weight_decay, momentum, group.rate.lr,
                  /*dampening=*/0, nesterov, /*maximize=*/false, /*is_first_step=*/false);
}

UpdateRule make_sgd(const Options& options, Collectives& /*collectives*/) {
  return [momentum = options.number("momentum"), nesterov = options.flag("nesterov")](const ParamGroup& group) {
    sgd_step(group, momentum, nesterov);
  };
}

}  // namespace core
