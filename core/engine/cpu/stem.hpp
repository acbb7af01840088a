// A convolution of images with few channels, as a trunk's first is. Each output pixel's patch becomes a row of a linear
// layer. Rows are gathered a block at a time, and never stored. It has no gradient for the images.
#pragma once

#include "core/engine/cpu/convolution.hpp"

namespace core {

// As ConvolutionKernel.
template <class T>
struct StemKernel {
  Cpu cpu;
  ConvolutionShape shape;

  bool fits() const {
    return has_tiles<T>(cpu.isa) && shape.images > 0 && shape.kernel % 2 == 1 && shape.inputs < 32 &&
           shape.outputs % 32 == 0;
  }

  void forward(const T* x, const float* weight, T* y) const;
  void backward_weight(const T* x, const T* dy, float* dweight) const;
};

}  // namespace core
