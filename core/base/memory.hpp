// The maths of tensor_view.hpp, on tensors wherever they lie.
#pragma once

#include "core/base/device.hpp"

namespace core {

// A tensor with the memory that it lies in.
struct OwnedTensor {
  TensorView view{};
  std::shared_ptr<void> memory{};
};

// Row-major, in host memory, and not yet filled.
OwnedTensor make_tensor(Element element, Shape shape);

struct Memory {
  // With the same layout and place, and not yet filled.
  OwnedTensor make_like(const TensorView& tensor) const;

  // The tensor itself if it is in host memory, and otherwise a copy.
  OwnedTensor on_host(const TensorView& tensor) const;

  void copy(const TensorView& to, const TensorView& from) const;

  // As if one after another.
  void lerp(std::span<const TensorView> to, std::span<const TensorView> towards, double weight) const;
  void scale(std::span<const TensorView> tensors, double factor) const;

  const Device* device = nullptr;  // needed only for tensors that are on one
};

inline bool is_on_host(const TensorView& tensor) { return tensor.device == TensorView::kHost; }

}  // namespace core
