// The weights by which hooks choose how often each training image comes: sampler.weights.
#pragma once

#include "core/hooks/runtime/tensor_table.hpp"
#include "core/ranks/world.hpp"
#include "core/startup/plan.hpp"

namespace core {

// An epoch keeps the weights that it began with. So checkpoints hold those too, beside the ones that hooks write to.
class Sampler {
 public:
  // Adds sampler.weights and dataset.labels to the table, if a hook of the plan selects them.
  Sampler(const Plan& plan, TensorTable& table, World& world);

  // A collective, after on_epoch_start. Says whether the weights have changed. Throws if no epoch can be drawn by them.
  bool begin_epoch(int64_t epoch);

  // This epoch's, of the first so many images. Empty if they are all the same.
  std::vector<float> weights(int64_t images) const;

 private:
  std::span<const float> values(size_t id) const;

  TensorTable& table_;
  World& world_;
  std::optional<size_t> written_;
  size_t in_effect_ = 0;
};

}  // namespace core
