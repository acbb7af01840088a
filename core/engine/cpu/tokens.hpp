// What is done to each token or embedding alone, over row-major [rows, width] matrices. T is float or Bf16, and
// arithmetic is in floats. Results do not depend on the thread count.
#pragma once

#include "core/engine/cpu/cpu.hpp"

namespace core {

constexpr double kLayerNormEpsilon = 1e-6;

// From floats to T. The backward pass takes each row's moments again.
template <class T>
struct LayerNormKernel {
  Cpu cpu;
  int64_t rows;
  int64_t width;
  double epsilon = kLayerNormEpsilon;

  void forward(const float* x, const float* weight, const float* bias, T* y) const;
  void backward(const float* x, const float* weight, const T* dy, float* dx, float* dweight, float* dbias) const;
};

// y = x + gate * change, with a gate for each row. The gradient of x is that of y.
template <class T>
struct BranchKernel {
  Cpu cpu;
  int64_t rows;
  int64_t width;

  void forward(const float* x, const T* change, const float* gates, float* y) const;
  void backward(const float* dy, const float* gates, T* dchange) const;
};

// The same with LayerScale: y = x + gate * scale * change, with a gate for each image and a scale for each channel.
template <class T>
struct ScaledBranchKernel {
  Cpu cpu;
  int64_t images;
  int64_t tokens;
  int64_t width;

  void forward(const float* x, const T* change, const float* gates, const float* scales, float* y) const;
  void backward(const float* dy, const T* change, const float* gates, const float* scales, T* dchange,
                float* dscales) const;
};

// x times the normal distribution's integral up to x, which is found within 4e-7.
template <class T>
struct GeluKernel {
  Cpu cpu;
  int64_t count;

  void forward(const T* x, T* y) const;
  void backward(const T* x, const T* dy, T* dx) const;
};

constexpr double kLeastLength = 1e-12;

// y = x / max(length of x, kLeastLength)
struct UnitRowsKernel {
  Cpu cpu;
  int64_t rows;
  int64_t width;

  void forward(const float* x, float* y) const;
  void backward(const float* x, const float* dy, float* dx) const;
};

}  // namespace core
