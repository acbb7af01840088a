// The way from tensors to kernels. Only the operations include this.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include "core/engine/cuda/fused.hpp"
#include "core/engine/nn/functional.hpp"

namespace core {

// As a kernel reads it: outside the graph, with the channels innermost, and with fp16 widened.
inline Tensor for_kernel(const Tensor& tensor) {
  const auto format = tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  return tensor.detach().contiguous(format).to(tensor.scalar_type() == at::kBFloat16 ? at::kBFloat16 : at::kFloat);
}

// Null for an undefined tensor.
template <class T = float>
T* elements(const Tensor& tensor) {
  return tensor.defined() ? static_cast<T*>(tensor.data_ptr()) : nullptr;
}

// Room for a gradient, if one is wanted.
inline Tensor room_for(const Tensor& like, bool wanted = true) { return wanted ? at::empty_like(like) : Tensor(); }

// Calls compute.operator()<T>() with the kernels' element for that type, which is float for all but bf16.
template <class Compute>
auto with_element(at::ScalarType type, const Compute& compute) {
  return type == at::kBFloat16 ? compute.template operator()<Bf16>() : compute.template operator()<float>();
}

// Whether the kernels compute in the tensor's own type, and where it is.
inline bool suits_kernels(const Tensor& tensor) {
  return tensor.is_cpu() && !has_gpu_kernels(tensor.device()) &&
         (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kBFloat16);
}

}  // namespace core
