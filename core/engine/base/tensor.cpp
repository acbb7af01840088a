#include "core/engine/base/tensor.hpp"

#include <ATen/ops/empty.h>

#include <cstring>

namespace core {

// LibTorch's own copy would wake all its threads, on the cores that the loader needs.
Tensor pinned_for(const Tensor& tensor, at::Device device) {
  if (device.is_cpu() || tensor.numel() == 0) return tensor;
  Tensor pinned = at::empty(tensor.sizes(), tensor.options().pinned_memory(true));
  std::memcpy(pinned.data_ptr(), tensor.data_ptr(), tensor.nbytes());
  return pinned;
}

}  // namespace core
