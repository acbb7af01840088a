// Work on many tensors in one launch. They need not lie together, so it serves shards and hooks' selections too.
#pragma once

#include <array>

#include "core/engine/base/tensor.hpp"
#include "core/engine/cuda/accelerator.hpp"
#include "core/engine/cuda/kernels/arguments.hpp"

namespace core {

// Only where has_gpu_kernels. kernels/tensor_lists.cu says what each kernel takes.
class KernelList {
 public:
  ListEntry& add(const std::array<void*, 4>& tensors, int64_t count, const std::array<double, 4>& numbers = {});

  // The same, where the tensors in T are laid out as `filter` is: row-major, or channels-last.
  void add_filter(const std::array<void*, 4>& tensors, const Tensor& filter);

  void run(const char* kernel, const std::array<double, 4>& numbers = {}, at::ScalarType type = at::kFloat) const;

  // A double for each entry.
  Tensor sums_of_squares(at::Device device) const;

 private:
  std::vector<ListEntry> entries_;
};

// ---- On any device ----

// Each pair has one shape and type.
void foreach_copy(const Tensors& to, const Tensors& from);

// These three take row-major float32.
void foreach_lerp(const Tensors& to, const Tensors& towards, double weight);
void foreach_divide(const Tensors& tensors, double divisor);

// Doubles on the tensors' device. A sum is finite if and only if its tensor is. There must be a tensor.
Tensor foreach_sum_of_squares(const Tensors& tensors);

}  // namespace core
