// What the fused operations share: their kernels' view of a matrix, and its sums down the columns.
#pragma once

#include "core/engine/cuda/fused.hpp"
#include "core/engine/cuda/kernels/arguments.hpp"

namespace core::gpu {

// As a kernel reads it: outside the graph, dense, and on 16 bytes. An undefined one stays so.
Tensor dense(const Tensor& tensor, at::MemoryFormat format = at::MemoryFormat::Contiguous);

// Null for an undefined tensor.
template <class T = void>
T* address(const Tensor& tensor) {
  return tensor.defined() ? static_cast<T*>(tensor.data_ptr()) : nullptr;
}

// For a kernel that sweeps [groups, rows, width], of which a processor holds so many blocks at once.
KernelLaunch sweeping(const char* kernel, at::ScalarType type, int64_t groups, int64_t rows, int64_t width,
                      int64_t blocks);

// [..., parts, width] to [..., width]. It fills `rounded` too, if that is defined.
Tensor sum_parts(const Tensor& parts, const Tensor& rounded = {});

// The sums over all but the last dimension, in the gradient's type: the gradient of the bias before it.
Tensor column_sums(const Tensor& gradient);

// For a kernel that has found them while it wrote the gradient. Only the last offer is kept.
void offer_column_sums(const Tensor& gradient, const Tensor& sums);

}  // namespace core::gpu
