#include "core/engine/optim/sgd.hpp"

#include <ATen/ops/_fused_sgd.h>

#include "core/engine/cuda/tensor_list.hpp"

namespace core {

void sgd_step_on_gpu(const ParamGroup& group, double momentum, bool nesterov, const Tensor& factors) {
  KernelList list;
  for (size_t i = 0; i < group.parameters.size(); ++i) {
    const Tensor& parameter = group.parameters[i];
    list.add(
        {parameter.data_ptr(), group.gradients[i].data_ptr(), momentum == 0 ? nullptr : group.moments[0][i].data_ptr(),
         factors.defined() && parameter.dim() > 1 ? factors.data_ptr<double>() + i : nullptr},
        parameter.numel());
  }
  list.run("list_sgd", {group.rate.lr, group.rate.weight_decay, momentum, nesterov ? 1.0 : 0.0});
}

// A buffer of zeros gives the same first update as PyTorch's special case for it.
void sgd_step(const ParamGroup& group, double momentum, bool nesterov) {
  if (has_gpu_kernels(group.parameters[0].device())) return sgd_step_on_gpu(group, momentum, nesterov, {});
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
