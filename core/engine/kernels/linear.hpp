// y = x * weight' + bias, for x of [rows, inputs] and a weight of [outputs, inputs], all row-major.
#pragma once

#include <functional>

#include "core/engine/kernels/cpu.hpp"

namespace core {

// Gives `count` rows of a matrix from `first` on: where they lie, or written into `room`, which has a row to spare.
template <class T>
using RowSource = std::function<const T*(int64_t first, int64_t count, T* room)>;

// T is float or Bf16. The weight is rounded to T, and sums are floats. `bias` and `dbias` may be null.
template <class T>
struct LinearKernel {
  Cpu cpu;
  int64_t rows;
  int64_t inputs;
  int64_t outputs;

  // The rest may be called only if this holds.
  bool fits() const { return has_tiles<T>(cpu.isa) && rows > 0 && inputs % 32 == 0 && outputs % 32 == 0; }

  RowSource<T> stored(const T* x) const {
    return [x, stride = inputs](int64_t first, int64_t /*count*/, T* /*room*/) { return x + (first * stride); };
  }

  void forward(const RowSource<T>& x, const float* weight, const float* bias, T* y) const;
  void backward_input(const T* dy, const float* weight, T* dx) const;

  // Its rounding depends on the number of threads.
  void backward_weight(const RowSource<T>& x, const T* dy, float* dweight, float* dbias) const;
};

}  // namespace core
