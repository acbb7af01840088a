// The operations along the last dimension.
#include <ATen/ops/add.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "core/engine/cpu/attention.hpp"
#include "core/engine/cpu/linear.hpp"
#include "core/engine/cpu/softmax.hpp"
#include "core/engine/cpu/tokens.hpp"
#include "core/engine/nn/kernel_bridge.hpp"

namespace core {
namespace {

Tensor row_major(const Tensor& tensor) { return tensor.detach().contiguous(); }

template <class T>
Tensor room_of_width(const Tensor& like, int64_t width) {
  Shape shape = like.sizes().vec();
  shape.back() = width;
  return at::empty(shape, std::is_same_v<T, Bf16> ? at::kBFloat16 : at::kFloat);
}

template <class T>
LinearKernel<T> linear_kernel(const Tensor& input, int64_t outputs) {
  return {this_cpu(), rows_in(input), input.size(-1), outputs};
}

bool has_linear_kernel(const Tensor& input, int64_t outputs) {
  return suits_kernels(input) &&
         with_element(input.scalar_type(), [&]<class T>() { return linear_kernel<T>(input, outputs).fits(); });
}

template <class T, class To>
Tensor project_by_kernel(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const LinearKernel<T> kernel = linear_kernel<T>(input, weight.size(0));
  const Tensor x = row_major(input);
  const Tensor matrix = row_major(weight);
  const Tensor y = room_of_width<To>(x, kernel.outputs);
  kernel.forward({elements<T>(x)}, elements(matrix), elements(bias), elements<To>(y));
  Tensors inputs = {input, weight};
  if (bias.defined()) inputs.push_back(bias);
  const bool to_input = input.requires_grad();
  const bool to_bias = bias.defined() && bias.requires_grad();
  const bool to_weight = weight.requires_grad() || to_bias;
  return with_derivative(
      y, inputs,
      [=, count = inputs.size(), type = x.scalar_type(), kept = to_weight ? x : Tensor()](const Tensor& gradient) {
        const Tensor dy = row_major(gradient.to(type));
        Tensors slopes = {to_input ? room_of_width<T>(dy, kernel.inputs) : Tensor(), room_for(matrix, to_weight),
                          room_for(bias, to_bias)};
        if (to_weight)
          kernel.backward_weight({elements<T>(kept)}, elements<T>(dy), elements(slopes[1]), elements(slopes[2]));
        if (to_input) kernel.backward_input(elements<T>(dy), elements(matrix), elements<T>(slopes[0]));
        slopes.resize(count);
        return slopes;
      });
}

Tensor attend_by_libtorch(const Tensor& qkv, int64_t heads) {
  // Its fused attention for the CPU is up to four times slower in 16 bits than in 32.
  const Tensor joined = qkv.to(qkv.is_cpu() ? at::kFloat : qkv.scalar_type());
  const Tensors parts = joined.unflatten(2, {3, heads, -1}).unbind(2);  // each [images, tokens, heads, size]
  const Tensor mixed =
      at::scaled_dot_product_attention(parts[0].transpose(1, 2), parts[1].transpose(1, 2), parts[2].transpose(1, 2));
  return mixed.transpose(1, 2).flatten(2).to(qkv.scalar_type());
}

}  // namespace

at::ScalarType weight_type(const Tensor& input, int64_t outputs) {
  return has_linear_kernel(input, outputs) ? at::kFloat : input.scalar_type();
}

Tensor F::linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (gpu::fits(weight, 0) && input.numel() > 0) return gpu::linear(input, weight, bias);
  // For a strided input, LibTorch would choose its way by whether the weight needs a gradient.
  if (!has_linear_kernel(input, weight.size(0))) return at::linear(input.contiguous(), weight, bias);
  return with_element(input.scalar_type(), [&]<class T>() { return project_by_kernel<T, T>(input, weight, bias); });
}

Tensor F::cosine_logits(const Tensor& rows, const Tensor& weight) {
  const Tensor units = F::normalize(rows.to(at::kFloat));
  return F::logits(units, F::normalize(weight), rows.scalar_type());
}

Tensor F::logits(const Tensor& units, const Tensor& weight, at::ScalarType type) {
  // In fp16 the gradients of a loss, which are not yet scaled, would vanish.
  if (type == at::kBFloat16 && gpu::fits(units)) return gpu::bf16_logits(units, weight);
  const Tensor rounded = units.to(type);
  if (!has_linear_kernel(rounded, weight.size(0))) return at::linear(units, weight);
  return with_element(type, [&]<class T>() { return project_by_kernel<T, float>(rounded, weight, {}); });
}

Tensor F::cross_entropy(const Tensor& scores, const Tensor& targets, double temperature) {
  if (!gpu::fits(scores)) return -(targets * (scores / temperature).log_softmax(1)).sum(1);
  const Tensor slopes = scores.new_empty(scores.sizes());
  return with_derivative(gpu::cross_entropy(scores, targets, {}, temperature, slopes), {scores},
                         [slopes](const Tensor& gradient) -> Tensors { return {slopes.mul_(gradient.unsqueeze(1))}; });
}

Tensor F::patch_errors(const Tensor& predictions, const Tensor& targets, bool standardizes) {
  constexpr double kEpsilon = 1e-6;
  if (gpu::fits(predictions)) return gpu::squared_errors(predictions, targets, standardizes ? kEpsilon : 0).mean(1);
  Tensor wanted = targets;
  if (standardizes)
    wanted =
        (targets - targets.mean(2, true)) * (targets.var(2, /*unbiased=*/targets.size(2) > 1, true) + kEpsilon).rsqrt();
  return (predictions - wanted).square().mean({1, 2});
}

void F::softmax_in_place(const Tensor& scores, const Tensor& shifts, double temperature) {
  if (gpu::fits(scores)) return gpu::softmax_in_place(scores, shifts, temperature);
  if (scores.is_cpu()) {
    const SoftmaxKernel kernel{this_cpu(), scores.size(0), scores.size(1), static_cast<float>(1 / temperature)};
    return kernel.softmax(elements(scores), elements(row_major(shifts)));
  }
  scores.copy_(shifts.add(scores, 1 / temperature).softmax(1));
}

Tensor F::cross_entropy_in_place(const Tensor& scores, const Tensor& targets, const Tensor& weights,
                                 double temperature) {
  if (gpu::fits(scores)) return gpu::cross_entropy(scores, targets, weights, temperature, scores);
  if (scores.is_cpu()) {
    const Tensor losses = at::empty({scores.size(0)});
    const SoftmaxKernel kernel{this_cpu(), scores.size(0), scores.size(1), static_cast<float>(1 / temperature)};
    kernel.cross_entropy(elements(scores), elements(row_major(targets)), elements(row_major(weights)),
                         elements(losses));
    return losses;
  }
  const Tensor logarithms = (scores / temperature).log_softmax(1);
  scores.copy_((logarithms.exp() * targets.sum(1, true) - targets) * (weights.unsqueeze(1) / temperature));
  return -(targets * logarithms).sum(1);
}

Tensor F::attention(const Tensor& qkv, int64_t heads) {
  if (gpu::fits_attention(qkv, heads)) return gpu::attention(qkv, heads);
  return with_element(qkv.scalar_type(), [&]<class T>() {
    const AttentionKernel<T> kernel{this_cpu(), qkv.size(0), qkv.size(1), heads, qkv.size(2) / (3 * heads)};
    if (!suits_kernels(qkv) || !kernel.fits()) return attend_by_libtorch(qkv, heads);
    const Tensor x = row_major(qkv);
    const Tensor y = room_of_width<T>(x, x.size(2) / 3);
    kernel.forward(elements<T>(x), elements<T>(y));
    return with_derivative(y, {qkv}, [=](const Tensor& gradient) -> Tensors {
      const Tensor dx = room_for(x);
      kernel.backward(elements<T>(x), elements<T>(row_major(gradient)), elements<T>(dx));
      return {dx};
    });
  });
}

Tensor F::join_tokens(const Tensor& first, const Tensor& rest, const Tensor& positions) {
  if (!takes_untried_paths(rest.device()) || !positions.defined()) {
    const Tensor tokens = at::cat({first, rest.to(at::kFloat)}, 1);
    return positions.defined() ? tokens + positions : tokens;
  }
  // One pass over memory, in place of three.
  const int64_t count = first.size(1);
  const Tensor tokens = first.new_empty({rest.size(0), count + rest.size(1), rest.size(2)});
  Tensor front = tokens.slice(1, 0, count);
  Tensor back = tokens.slice(1, count);
  at::add_out(front, first.detach(), positions.detach().slice(1, 0, count));
  at::add_out(back, rest.detach(), positions.detach().slice(1, count));
  return with_derivative(tokens, {first, rest, positions}, [count](const Tensor& gradient) -> Tensors {
    return {gradient.slice(1, 0, count), gradient.slice(1, count), gradient.sum(0, true)};
  });
}

Tensor F::layer_norm(const Tensor& tokens, const Tensor& weight, const Tensor& bias, at::ScalarType type,
                     double epsilon) {
  if (gpu::fits_layer_norm(tokens))
    return gpu::layer_norm({.tokens = tokens, .weight = weight, .bias = bias, .type = type, .epsilon = epsilon})
        .front();
  if (!tokens.is_cpu() || type == at::kHalf)
    return at::layer_norm(tokens, tokens.size(-1), weight, bias, epsilon).to(type);
  return with_element(type, [&]<class T>() {
    const LayerNormKernel<T> kernel{this_cpu(), rows_in(tokens), tokens.size(-1), epsilon};
    const Tensor x = row_major(tokens.to(at::kFloat));
    const Tensor y = at::empty_like(x, type);
    kernel.forward(elements(x), elements(weight), elements(bias), elements<T>(y));
    return with_derivative(y, {tokens, weight, bias}, [=](const Tensor& gradient) {
      Tensors slopes = {room_for(x), room_for(weight), room_for(bias)};
      kernel.backward(elements(x), elements(weight), elements<T>(row_major(gradient)), elements(slopes[0]),
                      elements(slopes[1]), elements(slopes[2]));
      return slopes;
    });
  });
}

Tensor F::add_residual(const Tensor& tokens, const Tensor& change, const Tensor& gates) {
  if (!suits_kernels(change)) return gates.defined() ? tokens.addcmul(change, gates.view({-1, 1, 1})) : tokens + change;
  return with_element(change.scalar_type(), [&]<class T>() {
    const BranchKernel<T> kernel{this_cpu(), tokens.size(0), tokens.size(1) * tokens.size(2)};
    const Tensor factors = gates.defined() ? row_major(gates.to(at::kFloat)) : at::ones({tokens.size(0)});
    const Tensor x = row_major(tokens.to(at::kFloat));
    const Tensor y = room_for(x);
    kernel.forward(elements(x), elements<T>(row_major(change)), elements(factors), elements(y));
    return with_derivative(y, {tokens, change}, [=, type = change.scalar_type()](const Tensor& gradient) -> Tensors {
      const Tensor dy = row_major(gradient);
      const Tensor dchange = at::empty_like(dy, type);
      kernel.backward(elements(dy), elements(factors), elements<T>(dchange));
      return {dy, dchange};
    });
  });
}

Tensor F::add_scaled_residual(const Tensor& tokens, const Tensor& change, const Tensor& gates, const Tensor& scales) {
  if (!suits_kernels(change)) return F::add_residual(tokens, change * scales, gates);
  return with_element(change.scalar_type(), [&]<class T>() {
    const ScaledBranchKernel<T> kernel{this_cpu(), tokens.size(0), tokens.size(1), tokens.size(2)};
    const Tensor factors = gates.defined() ? row_major(gates.to(at::kFloat)) : at::ones({tokens.size(0)});
    const Tensor x = row_major(tokens.to(at::kFloat));
    const Tensor branch = row_major(change);
    const Tensor gamma = row_major(scales);
    const Tensor y = room_for(x);
    kernel.forward(elements(x), elements<T>(branch), elements(factors), elements(gamma), elements(y));
    return with_derivative(y, {tokens, change, scales}, [=](const Tensor& gradient) {
      Tensors slopes = {row_major(gradient), room_for(branch), room_for(gamma)};
      kernel.backward(elements(slopes[0]), elements<T>(branch), elements(factors), elements(gamma),
                      elements<T>(slopes[1]), elements(slopes[2]));
      return slopes;
    });
  });
}

Tensor F::gelu(const Tensor& input) {
  if (gpu::fits(input)) return gpu::gelu(input);
  if (!suits_kernels(input)) return at::gelu(input);
  return with_element(input.scalar_type(), [&]<class T>() {
    const GeluKernel<T> kernel{this_cpu(), input.numel()};
    const Tensor x = row_major(input);
    const Tensor y = room_for(x);
    kernel.forward(elements<T>(x), elements<T>(y));
    return with_derivative(y, {input}, [=](const Tensor& gradient) -> Tensors {
      const Tensor dx = room_for(x);
      kernel.backward(elements<T>(x), elements<T>(row_major(gradient)), elements<T>(dx));
      return {dx};
    });
  });
}

Tensor F::normalize(const Tensor& rows) {
  if (gpu::fits(rows) && rows.scalar_type() == at::kFloat) return gpu::normalize(rows, kLeastLength);
  if (!rows.is_cpu() || rows.scalar_type() != at::kFloat) {
    // The result does not depend on this divisor, which keeps the squares from overflowing.
    const Tensor scaled = rows / rows.detach().abs().amax(1, true).clamp_min(1);
    return scaled / at::linalg_vector_norm(scaled, 2, 1, true).clamp_min(kLeastLength);
  }
  const UnitRowsKernel kernel{this_cpu(), rows.size(0), rows.size(1)};
  const Tensor x = row_major(rows);
  const Tensor y = room_for(x);
  kernel.forward(elements(x), elements(y));
  return with_derivative(y, {rows}, [=](const Tensor& gradient) -> Tensors {
    const Tensor dx = room_for(x);
    kernel.backward(elements(x), elements(row_major(gradient)), elements(dx));
    return {dx};
  });
}

}  // namespace core
