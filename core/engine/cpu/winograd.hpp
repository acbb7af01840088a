// A 3x3 convolution with a stride of 1, by Winograd's F(2x2, 3x3): a cell of 2x2 results takes 16 products for each
// pair of channels, and not 36. Windows of 4x4 pixels and the filters are each turned into 16 points, each point is a
// matrix product of its own, and the points are turned back. The turns only add, subtract and halve.
//
// Points are rounded to T, so in bf16 the error is about twice that of the direct sum. An image's result does not
// depend on the rest of its batch.
#pragma once

#include "core/engine/cpu/convolution.hpp"

namespace core {

// As ConvolutionKernel.
template <class T>
struct WinogradKernel {
  Cpu cpu;
  ConvolutionShape shape;

  // On smaller images the direct kernel saves more, by leaving the padding out.
  bool fits() const {
    return ConvolutionKernel<T>{cpu, shape}.fits() && shape.kernel == 3 && shape.stride == 1 && shape.height >= 4 &&
           shape.width >= 4;
  }

  void forward(const T* x, const float* weight, T* y) const;
  void backward_input(const T* dy, const float* weight, T* dx) const;
  void backward_weight(const T* x, const T* dy, float* dweight) const;
};

}  // namespace core
