// Differentiable operations that are faster than LibTorch's own on channels-last images.
// An input is float32, bf16 or fp16, and the result has its type. Parameters are float32, and so are their gradients.
#pragma once

#include "core/engine/kernels/batch_norm.hpp"
#include "core/engine/tensor.hpp"

namespace core {

// What the kernels run on. They follow LibTorch's choice, so ATEN_CPU_CAPABILITY holds for them too.
Cpu this_cpu();

// `weight` is [outputs, inputs, kernel, kernel], row-major. The padding is half of the kernel, rounded down.
Tensor convolve(const Tensor& images, const Tensor& weight, int64_t stride);

// These two are for the CPU alone.

// Of each channel of images or of [images, channels].
Moments moments_of(const Tensor& input);

// BatchNorm. Its gradient takes the moments to be the input's own, so other moments are for evaluation only.
Tensor normalize(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                 const Pooling& pool = {});

// Images to [images, channels].
Tensor average_pixels(const Tensor& images);

}  // namespace core
