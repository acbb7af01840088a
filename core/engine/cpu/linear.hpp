// y = x * weight' + bias, for x of [rows, inputs] and a weight of [outputs, inputs], all row-major.
#pragma once

#include <functional>

#include "core/engine/cpu/cpu.hpp"

namespace core {

// A matrix that is stored, or else one whose rows are made as they are needed.
template <class T>
struct RowSource {
  const T* stored;

  // Writes `count` rows from `first` on. `room` has a row to spare.
  std::function<void(int64_t first, int64_t count, T* room)> make{};
};

// T is float or Bf16. The weight is rounded to T, and sums are floats. `bias` and `dbias` may be null.
template <class T>
struct LinearKernel {
  Cpu cpu;
  int64_t rows;
  int64_t inputs;
  int64_t outputs;

  // The rest may be called only if this holds.
  bool fits() const { return has_tiles<T>(cpu.isa) && rows > 0 && inputs % 32 == 0 && outputs % 32 == 0; }

  // y holds T or floats.
  template <class To>
  void forward(const RowSource<T>& x, const float* weight, const float* bias, To* y) const;
  void backward_input(const T* dy, const float* weight, T* dx) const;

  // Its rounding depends on the number of threads.
  void backward_weight(const RowSource<T>& x, const T* dy, float* dweight, float* dbias) const;
};

}  // namespace core
