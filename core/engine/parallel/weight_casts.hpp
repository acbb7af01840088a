// The 16-bit copies of weights on a GPU, which are all made in one launch. A filter's is channels-last.
#pragma once

#include "core/engine/base/registry.hpp"

namespace core {

class WeightCasts {
 public:
  explicit WeightCasts(const Registry& registry) : registry_(registry), copies_(registry.weights().size()) {}

  // The weight must be whole. Its copy stays where it is from then on.
  Tensor get(Weight weight, at::ScalarType type);

  // The weights may have changed.
  void refresh() const;

 private:
  const Registry& registry_;
  Tensors copies_;  // by weight, and all of one type; undefined until it is asked for
  at::ScalarType type_ = at::kFloat;
};

}  // namespace core
