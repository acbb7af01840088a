// The largest of each 3x3 window of channels-last images, with a stride of 2 and padding of 1. As in LibTorch, a NaN is
// the largest of all, and the gradient goes to the first of equals.
#pragma once

#include "core/engine/cpu/cpu.hpp"

namespace core {

// T is float or Bf16. `winners` is shaped as y, and holds each result's place in its window.
template <class T>
struct MaxPoolKernel {
  Cpu cpu;
  int64_t images;
  int64_t height;  // of the input
  int64_t width;
  int64_t channels;

  int64_t output_height() const { return (height + 1) / 2; }
  int64_t output_width() const { return (width + 1) / 2; }

  void forward(const T* x, T* y, uint8_t* winners) const;
  void backward(const T* dy, const uint8_t* winners, T* dx) const;
};

}  // namespace core
