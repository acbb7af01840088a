#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/stack.h>

#include "core/engine/optim/optimizer.hpp"

namespace core {

UpdateRule make_adamw(const Options& options, Collectives& /*collectives*/) {
  return [betas = options.numbers("betas"), eps = options.number("eps")](const ParamGroup& group) {
    // The kernel wants floats, in which the counts themselves would stop at 2^24.
    const Tensors steps = at::stack(group.steps)
                              .to(at::kFloat)
                              .to(group.parameters[0].device(), at::kFloat, /*non_blocking=*/true)
                              .unbind();
    at::_fused_adamw_(group.parameters, group.gradients, group.moments[0], group.moments[1], {}, steps, group.rate.lr,
                      betas[0], betas[1], group.rate.weight_decay, eps, /*amsgrad=*/false, /*maximize=*/false);
  };
}

}  // namespace core
