// The pieces that a network is built from. A file that only puts modules together needs no LibTorch header.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/engine/base/scope.hpp"

namespace at {
class Tensor;
}

namespace core {

class Pass;

// Images are [images, channels, height, width], channels-last. A module computes in the type of its input.
class Module {
 public:
  explicit Module(const Scope& scope) : id_(scope.id) { scope.note_output(); }
  virtual ~Module() = default;

  // Leaves the result in the pass too, if it is watched. The caller may not change it in place.
  at::Tensor operator()(const at::Tensor& input, Pass& pass) const;

  size_t id() const { return id_; }

 protected:
  // What the call above does around `forward`, for a module that has another way in.
  at::Tensor as_call(Pass& pass, const std::function<at::Tensor()>& compute) const;

 private:
  virtual at::Tensor forward(const at::Tensor& input, Pass& pass) const = 0;

  size_t id_;
};

using Layer = std::shared_ptr<const Module>;

}  // namespace core
