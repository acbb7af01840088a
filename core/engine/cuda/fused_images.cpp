// The fused operations on channels-last images.
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include "core/engine/cuda/column_sums.hpp"

namespace core::gpu {
namespace {

Tensor channels_inside(const Tensor& tensor) {
  return dense(tensor,
               tensor.defined() && tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
}

KernelLaunch by_eights(const char* kernel, at::ScalarType type, int64_t elements) {
  return {kernel, type, {divide_up(elements / 8, kImageThreads)}, {kImageThreads}};
}

// Holds what the backward pass needs, which is neither the result nor the shortcut.
class FusedBatchNorm {
 public:
  explicit FusedBatchNorm(const BatchNormCall& call)
      : x_(channels_inside(call.input)),
        weight_(dense(call.weight)),
        bias_(dense(call.bias)),
        centres_(weight_.new_empty({call.groups, x_.size(1)})),
        all_reduce_(call.all_reduce) {
    in_.x = address(x_);
    in_.weight = address<float>(weight_);
    in_.bias = address<float>(bias_);
    in_.centres = address<float>(centres_);
    in_.rows = x_.numel() / centres_.numel();
    in_.channels = static_cast<int>(x_.size(1));
    in_.relu = call.relu && !call.shortcut.defined();
    in_.epsilon = static_cast<float>(call.epsilon);
    in_.momentum = static_cast<float>(call.momentum);
    moments_ = sums_by("batch_norm_moments", in_);
    if (all_reduce_) pool_moments();
    in_.moments = address<float>(moments_);
  }

  Tensor forward(const Tensor& shortcut, const Tensors& running) {
    const Tensor y = at::empty_like(x_);
    if (shortcut.defined()) positive_ = x_.new_empty({x_.numel() / 8}, at::kByte);
    in_.positive = address<unsigned char>(positive_);
    BatchNormArguments in = in_;
    in.shortcut = address(shortcut);
    in.y = address(y);
    if (!running.empty()) {
      in.running_mean = address<float>(running[0]);
      in.running_variance = address<float>(running[1]);
      in.batches = address<long long>(running[2]);
    }
    launch(over_rows(shortcut.defined() ? "batch_norm_join_forward" : "batch_norm_forward"), in);
    return y;
  }

  // Gives the gradients of the input, the shortcut, the weight and the bias.
  Tensors backward(Tensors gradients) const {
    std::erase_if(gradients, [](const Tensor& gradient) { return !gradient.defined(); });
    if (gradients.empty()) gradients.push_back(x_.new_zeros(x_.sizes()));
    for (Tensor& gradient : gradients) gradient = channels_inside(gradient);
    const bool joins = positive_.defined();
    const Tensors results = {at::empty_like(x_), joins ? at::empty_like(x_) : Tensor(), at::empty_like(weight_),
                             at::empty_like(bias_)};
    BatchNormArguments in = in_;
    in.dy = address(gradients.front());
    in.second_dy = gradients.size() > 1 ? address(gradients.back()) : nullptr;
    in.dx = address(results[0]);
    in.dshortcut = address(results[1]);
    in.dweight = address<float>(results[2]);
    in.dbias = address<float>(results[3]);
    const Tensor own = sums_by(joins ? "batch_norm_join_slopes" : "batch_norm_slopes", in);
    const Tensor all = all_reduce_ ? own.clone() : own;
    if (all_reduce_) all_reduce_(all);
    in.own_slopes = address<float>(own);
    in.slopes = address<float>(all);
    if (joins) in.dy = in.dshortcut;
    launch(over_rows("batch_norm_backward"), in);
    return results;
  }

 private:
  KernelLaunch over_rows(const char* kernel) const {
    return sweeping(kernel, x_.scalar_type(), centres_.size(0), in_.rows, in_.channels, 2);
  }

  Tensor sums_by(const char* name, BatchNormArguments in) const {
    const KernelLaunch kernel = over_rows(name);
    const Tensor parts = weight_.new_empty({kernel.grid.z, 2, kernel.grid.y, in.channels});
    in.parts = address<float>(parts);
    launch(kernel, in);
    return sum_parts(parts);
  }

  // Leaves sums from which this rank's count of rows gives the moments of all ranks. Doubles have room for the square
  // of a float's mean beside its variance.
  void pool_moments() {
    const auto rows = static_cast<double>(in_.rows);
    const Tensor centres = centres_.to(at::kDouble);
    const Tensors own = moments_.to(at::kDouble).unbind(1);
    const Tensor sums = own[0] + centres * rows;
    const Tensor all = at::cat({sums, own[1] + centres * (own[0] + sums), sums.new_full(sums.sizes(), rows)});
    all_reduce_(all);
    const Tensors totals = all.chunk(3);
    const Tensor mean = totals[0] / totals[2];
    centres_.copy_(mean);
    moments_.select(1, 0).zero_();
    moments_.select(1, 1).copy_((totals[1] / totals[2] - mean.square()) * rows);
    all_rows_ = totals[2].to(at::kFloat);
    in_.all_rows = address<float>(all_rows_);
  }

  Tensor x_;
  Tensor weight_;
  Tensor bias_;
  Tensor centres_;
  std::function<void(const Tensor&)> all_reduce_;
  Tensor moments_;
  Tensor all_rows_;
  Tensor positive_;
  BatchNormArguments in_{};
};

}  // namespace

Tensors batch_norm(const BatchNormCall& call) {
  FusedBatchNorm norm(call);
  Tensors results = {norm.forward(channels_inside(call.shortcut), call.running)};
  if (call.shortcut.defined()) results.push_back(results.front().variable_data());
  return with_derivatives(results, {call.input, call.shortcut, call.weight, call.bias},
                          [norm](const Tensors& gradients) { return norm.backward(gradients); });
}

Tensor max_pool2d(const Tensor& images) {
  const Tensor x = channels_inside(images);
  const auto extent = [&](int64_t dimension) { return static_cast<int>(x.size(dimension)); };
  const Tensor y = at::empty({x.size(0), x.size(1), (x.size(2) + 1) / 2, (x.size(3) + 1) / 2}, x.options(),
                             at::MemoryFormat::ChannelsLast);
  const Tensor winners = at::empty_like(y, at::kByte);
  const MaxPoolArguments in{address(x), address(y), address<unsigned char>(winners), extent(0), extent(2),
                            extent(3),  extent(1)};
  launch(by_eights("max_pool_forward", x.scalar_type(), y.numel()), in);
  return with_derivative(y, {images}, [in, winners, shape = x.sizes().vec()](const Tensor& gradient) -> Tensors {
    const Tensor dy = channels_inside(gradient);
    const Tensor dx = at::empty(shape, dy.options(), at::MemoryFormat::ChannelsLast);
    MaxPoolArguments back = in;
    back.input = address(dx);
    back.output = address(dy);
    launch(by_eights("max_pool_backward", dy.scalar_type(), winners.numel()), back);
    return {dx};
  });
}

Tensor unfold(const Tensor& images, int64_t kernel, int64_t stride, int64_t padding) {
  const Tensor x = channels_inside(images);
  const auto windows = [&](int64_t extent) { return ((extent + (2 * padding) - kernel) / stride) + 1; };
  const Tensor y =
      x.new_empty({x.size(0), windows(x.size(2)), windows(x.size(3)), 8 * divide_up(kernel * kernel * x.size(1), 8)});
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  launch(by_eights("unfold_windows", x.scalar_type(), y.numel()),
         UnfoldArguments{address(x), address(y), narrow(x.size(0)), narrow(x.size(2)), narrow(x.size(3)),
                         narrow(x.size(1)), narrow(y.size(1)), narrow(y.size(2)), narrow(y.size(3)), narrow(kernel),
                         narrow(stride), narrow(padding)});
  return y;
}

Tensor unfolded_weight(const Tensor& weight) {
  const Tensor matrix = weight.permute({0, 2, 3, 1}).flatten(1);
  const int64_t spare = -matrix.size(1) & 7;
  return spare == 0 ? matrix : at::constant_pad_nd(matrix, {0, spare});
}

bool fits_bytes(const Tensor& images) {
  return has_gpu_kernels(images.device()) && images.numel() > 0 && images.numel() % 8 == 0 &&
         images.size(1) <= kMostScaledChannels;
}

Tensor from_bytes(const Tensor& images, std::span<const float> mean, std::span<const float> deviation,
                  at::ScalarType type) {
  const Tensor bytes = channels_inside(images);
  const Tensor result = at::empty(bytes.sizes(), bytes.options().dtype(type), at::MemoryFormat::ChannelsLast);
  BytesArguments in{
      address<unsigned char>(bytes), address(result), bytes.numel(), static_cast<int>(bytes.size(1)), {}, {}};
  for (int channel = 0; channel < in.channels; ++channel) {
    in.mean[channel] = mean[channel % mean.size()];
    in.gain[channel] = 1 / deviation[channel % deviation.size()];
  }
  launch(by_eights("normalize_bytes", type, in.count), in);
  return result;
}

}  // namespace core::gpu
