// SGD in which a weight's decayed gradient is first scaled to `trust` times the weight's own norm.
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include "core/engine/optim/sgd.hpp"

namespace core {

UpdateRule make_lars(const Options& options, Collectives& collectives) {
  return [&collectives, momentum = options.number("momentum"), trust = options.number("trust"),
          clips = options.flag("clip")](ParamGroup group) {
    const double weight_decay = std::exchange(group.rate.weight_decay, 0);
    Tensors& directions = group.gradients;
    Tensors squares;  // of each parameter, and of its direction; what all ranks hold is counted by the first alone
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      directions[i] = directions[i] + parameter * weight_decay;
      for (const Tensor& tensor : {parameter, directions[i]}) {
        const bool counts = parameter.dim() > 1 && (group.is_sharded[i] || collectives.rank == 0);
        squares.push_back(counts ? at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble).square()
                                 : tensor.new_zeros({}, at::kDouble));
      }
    }
    const Tensor sums = at::stack(squares);
    collectives.all_reduce(sums);
    const Tensors norms = sums.sqrt().view({-1, 2}).unbind(1);
    Tensor factors = norms[0] * trust / norms[1];
    if (clips) factors = (factors / group.rate.lr).clamp_max(1);  // LARC: the ratio is a limit on the rate
    factors = factors.where(norms[0].gt(0).logical_and(norms[1].gt(0)), 1.0);
    for (size_t i = 0; i < directions.size(); ++i) {
      if (directions[i].dim() > 1)
        directions[i].copy_(directions[i].to(at::kDouble) * factors[static_cast<int64_t>(i)]);
    }
    sgd_step(group, momentum, /*nesterov=*/false);
  };
}

}  // namespace core
