// LibTorch's tensors, and the way between them and the host's views.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <string>
#include <vector>

#include "core/tensors/view.hpp"

namespace core {

using at::Tensor;
using Tensors = std::vector<Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Neither of these copies, or keeps the memory alive.
inline Tensor tensor_of(const TensorView& view) {
  return at::from_blob(view.data, view.shape, view.strides, view.element == Element::kFloat32 ? at::kFloat : at::kLong);
}

// For a row-major tensor of float32 or int64.
inline TensorView view_of(const Tensor& tensor) {
  const Element element = tensor.scalar_type() == at::kLong ? Element::kInt64 : Element::kFloat32;
  return TensorView::row_major(tensor.data_ptr(), element, tensor.sizes().vec());
}

}  // namespace core
