// BatchNorm with an optional shortcut and ReLU, over a row-major [rows, channels] matrix, which channels-last images
// are too. Each direction reads its input twice and keeps nothing but the moments. Results do not depend on the thread
// count.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/engine/cpu/cpu.hpp"

namespace core {

// An entry per channel. The variance is the biased one.
struct Moments {
  std::vector<float> mean;
  std::vector<float> variance;
};

// Adds other ranks' numbers to these, where the moments are those of a batch that is split over ranks.
using Pooling = std::function<void(std::span<double>)>;

// y = (x - mean) / sqrt(variance + 1e-5) * weight + bias, and then a ReLU that lets NaN through.
struct Normalization {
  Moments moments;
  std::span<const float> weight;
  std::span<const float> bias;
  bool relu;
  Pooling pool{};
};

// T is float or Bf16.
template <class T>
struct BatchNormKernel {
  Cpu cpu;
  int64_t rows;
  int64_t channels;

  Moments moments(const T* x) const;
  void forward(const Normalization& norm, const T* x, T* y) const;

  // For a `norm` that holds the moments of x, or of the batch that it is pooled into. Each d is the gradient of what
  // follows it.
  void backward(const Normalization& norm, const T* x, const T* dy, T* dx, float* dweight, float* dbias) const;

  // The end of a residual block: y = ReLU(norm(x) + shortcut), for a `norm` without a ReLU of its own.
  void forward_joining(const Normalization& norm, const T* x, const T* shortcut, T* y) const;
  void backward_joining(const Normalization& norm, const T* x, const T* y, const T* dy, T* dx, T* dshortcut,
                        float* dweight, float* dbias) const;
};

}  // namespace core
