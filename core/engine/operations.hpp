// Differentiable operations. On the CPU each runs a kernel of our own where one fits, and otherwise LibTorch's.
// An input is float32, bf16 or fp16, and the result has its type. Parameters are float32, and so are their gradients.
#pragma once

#include "core/engine/kernels/batch_norm.hpp"
#include "core/engine/tensor.hpp"

namespace core {

// What the kernels run on. They follow LibTorch's choice, so ATEN_CPU_CAPABILITY holds for them too.
Cpu this_cpu();

// ---- On channels-last images ----

// `weight` is [outputs, inputs, kernel, kernel], row-major. The padding is half of the kernel, rounded down.
Tensor convolve(const Tensor& images, const Tensor& weight, int64_t stride);

// The largest of 3x3, with a stride of 2.
Tensor largest_pixels(const Tensor& images);

// To [images, channels].
Tensor average_pixels(const Tensor& images);

// ---- BatchNorm, for the CPU alone ----

// Of each channel of images or of [images, channels].
Moments moments_of(const Tensor& input);

// The gradient takes the moments to be the input's own, so other moments are for evaluation only.
Tensor normalize(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                 const Pooling& pool = {});

// The same, then the sum with `shortcut`, and then a ReLU.
Tensor normalize_and_join(const Tensor& input, const Tensor& shortcut, const Moments& moments, const Tensor& weight,
                          const Tensor& bias, const Pooling& pool = {});

// ---- Along the last dimension ----

// The type in which `project` wants its weight and bias: float32 for our kernel, which rounds them as it packs them.
at::ScalarType weight_type(const Tensor& input, int64_t outputs);

// A linear layer. `bias` may be undefined.
Tensor project(const Tensor& input, const Tensor& weight, const Tensor& bias);

// Of each row with each of the weight's. They are float32 whatever the rows' type, since a low temperature would
// magnify their rounding.
Tensor cosines(const Tensor& rows, const Tensor& weight);

// From [images, tokens, 3 * width], as timm lays out queries, keys and values, to [images, tokens, width].
Tensor attend(const Tensor& qkv, int64_t heads);

// LayerNorm, from float32 to `type`.
Tensor standardize(const Tensor& tokens, const Tensor& weight, const Tensor& bias, at::ScalarType type);

// tokens + gates * change, in float32. `gates` has an entry per image, or is undefined for ones.
Tensor add_branch(const Tensor& tokens, const Tensor& change, const Tensor& gates);

Tensor apply_gelu(const Tensor& input);

// Each row of a matrix over its length, or over 1e-12 if that is more. No square overflows.
Tensor unit_rows(const Tensor& rows);

}  // namespace core
