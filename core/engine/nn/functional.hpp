// Differentiable operations, as in torch.nn.functional. Each runs a kernel of our own, for the CPU or the GPU, where
// one fits, and otherwise LibTorch's. An input is float32, bf16 or fp16, and the result has its type. Parameters are
// float32, and so are their gradients.
#pragma once

#include "core/engine/base/tensor.hpp"
#include "core/engine/cpu/batch_norm.hpp"

namespace core {

// What the kernels run on. They follow LibTorch's choice, so ATEN_CPU_CAPABILITY holds for them too.
Cpu this_cpu();

// Of each channel of images or of [images, channels].
Moments moments_of(const Tensor& input);

// The type in which F::linear wants its weight and bias: float32 for our kernel, which rounds them as it packs them.
at::ScalarType weight_type(const Tensor& input, int64_t outputs);

namespace functional {

// ---- On channels-last images ----

// `weight` is [outputs, inputs, kernel, kernel]: row-major float32, or on a GPU in the images' type. The padding is
// half of the kernel, rounded down.
Tensor conv2d(const Tensor& images, const Tensor& weight, int64_t stride);

// The largest of 3x3, with a stride of 2.
Tensor max_pool2d(const Tensor& images);

// To [images, channels].
Tensor global_avg_pool2d(const Tensor& images);

// ---- BatchNorm, for the CPU alone ----

// The gradient takes the moments to be the input's own, so other moments are for evaluation only.
Tensor batch_norm(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                  const Pooling& pool = {});

// The same, then the sum with `shortcut`, and then a ReLU.
Tensor batch_norm_add_relu(const Tensor& input, const Tensor& shortcut, const Moments& moments, const Tensor& weight,
                           const Tensor& bias, const Pooling& pool = {});

// ---- Along the last dimension ----

// A linear layer. `bias` may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias);

// Of each row with each of the weight's. They are float32 whatever the rows' type, since a low temperature would
// magnify their rounding.
Tensor cosine_logits(const Tensor& rows, const Tensor& weight);

// The same for rows and a weight that are of unit length already. The rows are float32, and are rounded to `type`.
Tensor logits(const Tensor& units, const Tensor& weight, at::ScalarType type);

// Each row's -sum(targets * log_softmax(scores / temperature)), on float32 matrices. The targets get no gradient.
Tensor cross_entropy(const Tensor& scores, const Tensor& targets, double temperature);

// Each image's mean squared error, on [images, patches, pixels] in float32. `standardizes` is for each target patch.
Tensor patch_errors(const Tensor& predictions, const Tensor& targets, bool standardizes);

// ---- On float32 matrices, outside the graph and in place ----

// Each row becomes softmax(row / temperature + shifts).
void softmax_in_place(const Tensor& scores, const Tensor& shifts, double temperature);

// Gives each row's -sum(targets * log_softmax(scores / temperature)). The scores become the gradient of the sum of
// those, each times its weight.
Tensor cross_entropy_in_place(const Tensor& scores, const Tensor& targets, const Tensor& weights, double temperature);

// ---- On tokens ----

// From [images, tokens, 3 * width], as timm lays out queries, keys and values, to [images, tokens, width].
Tensor attention(const Tensor& qkv, int64_t heads);

// cat({first, rest}, 1) + positions, in float32. `positions` is [1, tokens, width], or undefined.
Tensor join_tokens(const Tensor& first, const Tensor& rest, const Tensor& positions);

// LayerNorm, from float32 to `type`.
Tensor layer_norm(const Tensor& tokens, const Tensor& weight, const Tensor& bias, at::ScalarType type,
                  double epsilon = 1e-6);

// tokens + gates * change, in float32. `gates` has an entry per image, or is undefined for ones.
Tensor add_residual(const Tensor& tokens, const Tensor& change, const Tensor& gates);

// The same, with the change also times `scales`, which has an entry per channel.
Tensor add_scaled_residual(const Tensor& tokens, const Tensor& change, const Tensor& gates, const Tensor& scales);

Tensor gelu(const Tensor& input);

// Each row of a matrix over its length, or over 1e-12 if that is more. No square overflows.
Tensor normalize(const Tensor& rows);

}  // namespace functional

namespace F = functional;

}  // namespace core
