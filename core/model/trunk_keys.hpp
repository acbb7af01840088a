// What weights say about the trunk that they are for, and about the images that it expects.
#pragma once

#include "core/model/weights.hpp"

namespace core {

struct TrunkKeys {
  Node trunk;      // with `name`
  Node normalize;  // `mean` and `std`, or null
  int64_t channels = 0;
};

// From the tensors' shapes, and from the config of their run or the JSON files beside them. Refuses weights of any
// other kind of model.
TrunkKeys trunk_keys_of(const Weights& weights);

// The keys of a run's trunk that its trained weights depend on.
Node design_of(const Node& trunk);

}  // namespace core
