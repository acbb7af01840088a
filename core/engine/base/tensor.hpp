// LibTorch's tensors, and the way between them and the host's views.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/base/tensor_view.hpp"

namespace core {

using at::Tensor;
using Tensors = std::vector<Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Neither of these copies, or keeps the memory alive.
inline Tensor tensor_of(const TensorView& view) {
  at::TensorOptions options(view.element == Element::kFloat32 ? at::kFloat : at::kLong);
  if (view.element == Element::kUInt8) options = options.dtype(at::kByte);
  if (view.device != TensorView::kHost) options = options.device(at::kCUDA, static_cast<at::DeviceIndex>(view.device));
  return at::from_blob(view.data, view.shape, view.strides, options);
}

// For a row-major tensor of float32 or int64.
inline TensorView view_of(const Tensor& tensor) {
  const Element element = tensor.scalar_type() == at::kLong ? Element::kInt64 : Element::kFloat32;
  TensorView view = TensorView::row_major(tensor.data_ptr(), element, tensor.sizes().vec());
  if (!tensor.is_cpu()) view.device = static_cast<uint8_t>(tensor.device().index());
  return view;
}

// Over all but the last dimension.
inline int64_t rows_in(const Tensor& tensor) { return tensor.numel() / tensor.size(-1); }

// A row-major copy in float32.
inline std::vector<float> host_floats(const Tensor& tensor) {
  const Tensor values = tensor.to(at::kCPU, at::kFloat).contiguous();
  return {values.data_ptr<float>(), values.data_ptr<float>() + values.numel()};
}

// A row-major tensor on the CPU, in memory from which that device copies without making the host wait.
Tensor pinned_for(const Tensor& tensor, at::Device device);

inline Tensor to_device(const Tensor& tensor, at::Device device) {
  return pinned_for(tensor, device).to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

// A copy of the host's numbers, in that shape.
template <class T>
Tensor tensor_from(std::span<const T> values, const Shape& shape, at::Device device) {
  const Tensor borrowed = at::from_blob(const_cast<T*>(values.data()), shape, c10::CppTypeToScalarType<T>::value);
  return device.is_cpu() ? borrowed.clone() : to_device(borrowed, device);
}

// From the gradient of a result to those of its inputs, any of which may be left undefined.
using Derivative = std::function<Tensors(const Tensor&)>;

// Lets autograd pass through a result that was computed outside it. The derivative runs once, and then frees what it
// holds. An input may be undefined.
Tensor with_derivative(Tensor result, const Tensors& inputs, Derivative derivative);

// The same for several results. The gradient of one that nothing has used is undefined.
Tensors with_derivatives(Tensors results, const Tensors& inputs, std::function<Tensors(const Tensors&)> derivative);

// Runs autograd from the roots. Weights' gradients go to the DataParallel that gave them out.
void run_backward(const Tensors& roots, const Tensors& gradients);

// The gradient of a single number for each input; undefined for one that it does not depend on.
Tensors gradients_of(const Tensor& number, const Tensors& inputs);

}  // namespace core
