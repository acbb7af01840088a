// The fused operations of a transformer.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>

#include <algorithm>
#include <cmath>

#include "core/engine/cuda/column_sums.hpp"

namespace core::gpu {
namespace {

constexpr int64_t kMostAttendedTokens = 288;  // what fits in the shared memory of every GPU

// Sums the parts that a kernel wrote beside the gradient.
void offer_parts(const Tensor& gradient, const Tensor& parts) {
  const Tensor sums = gradient.new_empty({gradient.size(-1)});
  sum_parts(parts, sums);
  offer_column_sums(gradient, sums);
}

LaunchExtent layer_norm_block(int64_t width, int64_t threads) {
  const int64_t across = 32 * divide_up(width / 4, 32);
  return {across, std::max<int64_t>(threads / across, 1)};
}

// What the backward pass needs. It keeps the standardised tokens in the type of the result, and not the float32 ones.
struct SavedLayerNorm {
  LayerNormArguments in;
  Tensor standardized;
  Tensor inverse_deviations;
  Tensor weight;
  Tensor gates;
  Tensor scales;
  Tensor scaled_change;
  bool has_change;

  // Gives the gradients of the tokens, the change, the scales, the weight and the bias.
  Tensors operator()(const Tensors& gradients) const {
    const Tensor dy = gradients[0].defined() ? dense(gradients[0]) : standardized.new_zeros(standardized.sizes());
    const Tensor dsum = has_change ? dense(gradients[1]) : Tensor();
    const Tensor dx = at::empty_like(dy, at::kFloat);
    const Tensor dchange = has_change ? at::empty_like(dy) : Tensor();
    const LaunchExtent block = layer_norm_block(in.width, kLayerNormThreads);
    const int64_t blocks = std::min(divide_up(in.rows, kLayerNormBackwardRows * block.y),
                                    accelerator().processors * (2 * kLayerNormThreads / (block.x * block.y)));
    const Tensor parts = dx.new_empty({scales.defined() ? 4 : 3, blocks, in.width});
    LayerNormArguments back = in;
    back.dy = address(dy);
    back.dsum = address<float>(dsum);
    back.dx = address<float>(dx);
    back.dchange = address(dchange);
    back.parts = address<float>(parts);
    launch({scales.defined() ? "layer_norm_scaled_backward" : "layer_norm_backward", dy.scalar_type(), {blocks}, block},
           back);
    const Tensor rounded = dy.new_empty({parts.size(0), in.width});
    const Tensors sums = sum_parts(parts, rounded).unbind();
    if (has_change) offer_column_sums(dchange, rounded[2]);
    return {dx, dchange, scales.defined() ? sums[3] : Tensor(), sums[0], sums[1]};
  }
};

KernelLaunch attending(const Tensor& qkv, int64_t heads, bool is_backward) {
  const int64_t size = qkv.size(2) / (3 * heads);
  const int64_t strips = divide_up(qkv.size(1), 16);
  const int64_t warps = divide_up(strips, divide_up(strips, kMostAttentionWarps));
  const int64_t floats = is_backward ? (32 * strips) + (3 * warps * size) : 0;
  const char* backward = size == 32 ? "attention_32_backward" : "attention_64_backward";
  const char* forward = size == 32 ? "attention_32_forward" : "attention_64_forward";
  return {is_backward ? backward : forward,
          qkv.scalar_type(),
          {heads, qkv.size(0)},
          {32 * warps},
          (32 * size * ((2 * strips) + warps)) + (4 * floats)};
}

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const Tensor x = input.detach().contiguous();
  const Tensor matrix = weight.detach();
  const Tensor y = at::linear(x, matrix, bias.defined() ? bias.detach() : bias);
  return with_derivative(y, {input, weight, bias},
                         [matrix, kept = weight.requires_grad() ? x : Tensor(), to_input = input.requires_grad(),
                          to_bias = bias.defined() && bias.requires_grad()](const Tensor& gradient) -> Tensors {
                           const Tensor dbias = to_bias ? column_sums(gradient) : Tensor();
                           const Tensor dy = gradient.contiguous();
                           const Tensor dweight =
                               kept.defined() ? dy.flatten(0, -2).t().mm(kept.flatten(0, -2)) : Tensor();
                           return {to_input ? dy.matmul(matrix) : Tensor(), dweight, dbias};
                         });
}

Tensor gelu(const Tensor& input) {
  const Tensor x = dense(input);
  const Tensor y = at::empty_like(x);
  const auto width = static_cast<int>(x.size(-1));
  launch(sweeping("gelu_forward", x.scalar_type(), 1, rows_in(x), width, 4),
         ColumnArguments{address(x), nullptr, address(y), nullptr, rows_in(x), width});
  return with_derivative(y, {input}, [x, width](const Tensor& gradient) -> Tensors {
    const KernelLaunch kernel = sweeping("gelu_backward", x.scalar_type(), 1, rows_in(x), width, 3);
    const Tensor dy = dense(gradient);
    const Tensor dx = at::empty_like(x);
    const Tensor parts = x.new_empty({kernel.grid.y, width}, at::kFloat);
    launch(kernel, ColumnArguments{address(x), address(dy), address(dx), address<float>(parts), rows_in(x), width});
    offer_parts(dx, parts);
    return {dx};
  });
}

bool fits_layer_norm(const Tensor& tokens) { return fits(tokens) && tokens.size(-1) <= 4 * kLayerNormThreads; }

Tensors layer_norm(const LayerNormCall& call) {
  const Tensors inputs = {call.tokens, call.change, call.scales, call.weight, call.bias};
  const bool goes_back = at::GradMode::is_enabled() && std::ranges::any_of(inputs, [](const Tensor& input) {
                           return input.defined() && input.requires_grad();
                         });
  const Tensor x = dense(call.tokens.detach().to(at::kFloat));
  const Tensor change = dense(call.change);
  const Tensor bias = dense(call.bias);
  Tensors results = {at::empty_like(x, call.type)};
  if (change.defined()) results.push_back(at::empty_like(x));
  SavedLayerNorm saved{{},
                       goes_back ? at::empty_like(x, call.type) : Tensor(),
                       goes_back ? x.new_empty({rows_in(x)}) : Tensor(),
                       dense(call.weight),
                       dense(call.gates),
                       dense(call.scales),
                       call.scales.defined() ? change : Tensor(),
                       change.defined()};
  LayerNormArguments& in = saved.in;
  in.x = address<float>(x);
  in.change = address(change);
  in.gates = address<float>(saved.gates);
  in.scales = address<float>(saved.scales);
  in.weight = address<float>(saved.weight);
  in.bias = address<float>(bias);
  in.y = address(results.front());
  in.sum = change.defined() ? address<float>(results.back()) : nullptr;
  in.standardized = address(saved.standardized);
  in.inverse_deviations = address<float>(saved.inverse_deviations);
  in.rows = static_cast<int>(rows_in(x));
  in.tokens = static_cast<int>(in.rows / x.size(0));
  in.width = static_cast<int>(x.size(-1));
  in.epsilon = static_cast<float>(call.epsilon);
  const LaunchExtent block = layer_norm_block(in.width, kLayerNormThreads / 2);
  launch({"layer_norm_forward", call.type, {divide_up(in.rows, kLayerNormForwardRows * block.y)}, block}, in);
  return with_derivatives(results, inputs, saved);
}

bool fits_attention(const Tensor& qkv, int64_t heads) {
  const int64_t size = qkv.size(2) / (3 * heads);
  return fits(qkv) && qkv.scalar_type() != at::kFloat && (size == 32 || size == 64) &&
         qkv.size(1) <= kMostAttendedTokens && qkv.size(0) < 65536;
}

Tensor attention(const Tensor& qkv, int64_t heads) {
  const Tensor x = dense(qkv);
  const Tensor y = x.new_empty({x.size(0), x.size(1), x.size(2) / 3});
  const Tensor log_sums = x.new_empty({x.size(0), heads, x.size(1)}, at::kFloat);
  AttentionArguments in{};
  in.qkv = address(x);
  in.y = address(y);
  in.log_sums = address<float>(log_sums);
  in.tokens = static_cast<int>(x.size(1));
  in.scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(y.size(2)));
  launch(attending(x, heads, false), in);
  return with_derivative(y, {qkv},
                         [in, x, log_sums, heads, mixed = y.variable_data()](const Tensor& gradient) -> Tensors {
                           const Tensor dy = dense(gradient);
                           const Tensor dx = at::empty_like(x);
                           const Tensor parts = log_sums.new_empty({x.size(0), x.size(2)});
                           AttentionArguments back = in;
                           back.dy = address(dy);
                           back.dqkv = address(dx);
                           back.parts = address<float>(parts);
                           launch(attending(x, heads, true), back);
                           offer_parts(dx, parts);
                           return {dx};
                         });
}

}  // namespace core::gpu
