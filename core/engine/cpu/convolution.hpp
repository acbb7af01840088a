// A convolution over channels-last images, with a square kernel and padding of half of it.
//
// The rows of each tile are the same pixel of several images. They all meet the padding at the same taps, so those taps
// are left out, which saves a third of the work on a small image.
#pragma once

#include "core/engine/cpu/cpu.hpp"

namespace core {

struct ConvolutionShape {
  int64_t images;
  int64_t height;  // of the input
  int64_t width;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel;
  int64_t stride;

  int64_t taps() const { return kernel * kernel; }
  int64_t output_height() const { return ((height - 1) / stride) + 1; }
  int64_t output_width() const { return ((width - 1) / stride) + 1; }

  // The input's row or column that an output's reads at that offset in the kernel. It may lie in the padding.
  int64_t source(int64_t output, int64_t offset) const { return (output * stride) + offset - (kernel / 2); }
};

// T is float or Bf16. `weight` is [outputs, inputs, kernel, kernel], and is rounded to T. Sums are floats.
template <class T>
struct ConvolutionKernel {
  Cpu cpu;
  ConvolutionShape shape;

  // The rest may be called only if this holds.
  bool fits() const {
    return has_tiles<T>(cpu.isa) && shape.images > 0 && shape.kernel % 2 == 1 && shape.inputs % 32 == 0 &&
           shape.outputs % 32 == 0;
  }

  void forward(const T* x, const float* weight, T* y) const;
  void backward_input(const T* dy, const float* weight, T* dx) const;

  // Its rounding depends on the number of threads.
  void backward_weight(const T* x, const T* dy, float* dweight) const;
};

}  // namespace core
