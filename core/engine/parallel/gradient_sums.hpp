// Adds weights' gradients to their float32 sums. On a GPU they are held back, and added many in one launch.
#pragma once

#include <map>

#include "core/engine/base/tensor.hpp"

namespace core {

class GradientSums {
 public:
  // `sum` is row-major. The gradient may not change before `flush`.
  void add(const Tensor& sum, const Tensor& gradient);
  void flush();
  void forget();

 private:
  std::map<void*, Tensors> held_;  // by their sum; those of one sum are alike in type and layout
  size_t bytes_ = 0;
};

}  // namespace core
