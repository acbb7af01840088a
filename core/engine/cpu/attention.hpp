// Multi-head attention, softmax(q * k' / sqrt(size)) * v, on the layout that the layers around it use. Scores exist for
// a block of queries at a time, and are made again in the backward pass. Results do not depend on the thread count.
#pragma once

#include "core/engine/cpu/cpu.hpp"

namespace core {

// T is float or Bf16, and the softmax is in floats. `qkv` is [images, tokens, 3, heads, size], and `y` is the same
// without the 3.
template <class T>
struct AttentionKernel {
  Cpu cpu;
  int64_t images;
  int64_t tokens;
  int64_t heads;
  int64_t size;

  // The rest may be called only if this holds.
  bool fits() const { return has_tiles<T>(cpu.isa) && size % 32 == 0; }

  void forward(const T* qkv, T* y) const;
  void backward(const T* qkv, const T* dy, T* dqkv) const;
};

}  // namespace core
