#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "core/engine/cuda/tensor_list.hpp"
#include "core/engine/optim/optimizer.hpp"

namespace core {
namespace {

void adamw_on_gpu(const ParamGroup& group, const std::vector<double>& betas, double eps) {
  KernelList list;
  for (size_t i = 0; i < group.parameters.size(); ++i) {
    const auto step = static_cast<double>(*group.steps[i].data_ptr<int64_t>());
    list.add({group.parameters[i].data_ptr(), group.gradients[i].data_ptr(), group.moments[0][i].data_ptr(),
              group.moments[1][i].data_ptr()},
             group.parameters[i].numel(),
             {group.rate.lr / (1 - std::pow(betas[0], step)), 1 / std::sqrt(1 - std::pow(betas[1], step)),
              1 - (group.rate.lr * group.rate.weight_decay)});
  }
  list.run("list_adamw", {1 - betas[0], betas[1], 1 - betas[1], eps});
}

}  // namespace

UpdateRule make_adamw(const Options& options, Collectives& /*collectives*/) {
  return [betas = options.numbers("betas"), eps = options.number("eps")](const ParamGroup& group) {
    if (has_gpu_kernels(group.parameters[0].device())) return adamw_on_gpu(group, betas, eps);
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
