// The names under which the host sees the engine's tensors, in the order of Engine::tensor_names.
#pragma once

#include "core/engine/base/precision.hpp"
#include "core/engine/model.hpp"
#include "core/engine/optim/optimizer.hpp"

namespace core {

struct TensorEntry {
  enum Kind { kParameter, kOtherState, kActivation, kLoss, kSampleLosses, kGradient };

  Kind kind;
  size_t index = 0;  // among the weights, the modules or, for a gradient, the parameters
  Tensor state{};
  Sharding sharding{};
};

struct EngineTensors {
  Names names;
  std::vector<TensorEntry> entries;
};

// The entries point into the loss scale.
EngineTensors list_tensors(const Model& model, const Optimizer& optimizer, LossScale& loss_scale, int64_t ranks);

}  // namespace core
