// Tensors in a GPU's memory, and the maths on them. The engine implements it.
#pragma once

#include <memory>
#include <span>

#include "core/base/tensor_view.hpp"

namespace core {

// Each does what its namesake in tensor_view.hpp does. Work is queued on the device's stream, and only reading waits
// for it.
class Device {
 public:
  virtual ~Device() = default;

  virtual void* stream() const = 0;
  virtual std::shared_ptr<void> allocate(size_t bytes) const = 0;

  // Either may be in host memory.
  virtual void copy(const TensorView& to, const TensorView& from) const = 0;

  // On all at once, in no order.
  virtual void lerp(std::span<const TensorView> to, std::span<const TensorView> towards, double weight) const = 0;
  virtual void scale(std::span<const TensorView> tensors, double factor) const = 0;

  // One wait for all. A sum is finite if and only if its tensor is.
  virtual std::vector<double> sums_of_squares(std::span<const TensorView> tensors) const = 0;

  // Whether all that was queued has ended.
  virtual bool is_idle() const = 0;
};

}  // namespace core
