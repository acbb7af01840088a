// SGD in which a weight's decayed gradient is first scaled to `trust` times the weight's own norm.
#include "core/engine/cuda/tensor_list.hpp"
#include "core/engine/optim/sgd.hpp"

namespace core {
namespace {

class Lars {
 public:
  Lars(const Options& options, Collectives& collectives)
      : collectives_(collectives),
        momentum_(options.number("momentum")),
        trust_(options.number("trust")),
        clips_(options.flag("clip")) {}

  void operator()(const ParamGroup& group) const {
    has_gpu_kernels(group.parameters[0].device()) ? on_gpu(group) : with_libtorch(group);
  }

 private:
  // What all ranks hold is counted by the first alone.
  bool counts(const ParamGroup& group, size_t i) const {
    return group.parameters[i].dim() > 1 && (group.is_sharded[i] || collectives_.rank == 0);
  }

  // From this rank's sums of squares: of each parameter, and then of its decayed gradient.
  Tensor factors_of(const Tensor& sums, double lr) const {
    collectives_.all_reduce(sums);
    const Tensors norms = sums.sqrt().view({-1, 2}).unbind(1);
    Tensor factors = norms[0] * trust_ / norms[1];
    if (clips_) factors = (factors / lr).clamp_max(1);  // LARC: the ratio is a limit on the rate
    return factors.where(norms[0].gt(0).logical_and(norms[1].gt(0)), 1.0).contiguous();
  }

  void on_gpu(const ParamGroup& group) const {
    KernelList list;
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      void* const parameter = group.parameters[i].data_ptr();
      const int64_t count = counts(group, i) ? group.parameters[i].numel() : 0;
      list.add({parameter}, count);
      list.add({group.gradients[i].data_ptr(), parameter}, count, {group.rate.weight_decay});
    }
    const Tensor sums = list.sums_of_squares(group.parameters[0].device());
    sgd_step_on_gpu(group, momentum_, /*nesterov=*/false, factors_of(sums, group.rate.lr));
  }

  void with_libtorch(ParamGroup group) const {
    const double weight_decay = std::exchange(group.rate.weight_decay, 0);
    Tensors& directions = group.gradients;
    Tensors measured;
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      directions[i] = directions[i] + parameter * weight_decay;
      for (const Tensor& tensor : {parameter, directions[i]})
        measured.push_back(counts(group, i) ? tensor : tensor.new_zeros({}));
    }
    const Tensor factors = factors_of(foreach_sum_of_squares(measured), group.rate.lr);
    for (size_t i = 0; i < directions.size(); ++i) {
      if (directions[i].dim() > 1)
        directions[i].copy_(directions[i].to(at::kDouble) * factors[static_cast<int64_t>(i)]);
    }
    sgd_step(group, momentum_, /*nesterov=*/false);
  }

  Collectives& collectives_;
  double momentum_;
  double trust_;
  bool clips_;
};

}  // namespace

UpdateRule make_lars(const Options& options, Collectives& collectives) { return Lars(options, collectives); }

}  // namespace core
