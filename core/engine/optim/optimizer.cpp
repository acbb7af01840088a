#include "core/engine/optim/optimizer.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

namespace core {

Optimizer::Optimizer(const Registry& registry, const Names& moments, UpdateRule rule)
    : rule_(std::move(rule)), moments_(moments.size()) {
  for (const size_t id : registry.parameters()) {
    const StoredWeight& weight = registry.weights()[id];
    const std::string prefix = weight.name + ".";
    parameters_.push_back(&weight);
    state_.push_back({prefix + "step", at::zeros({}, at::kLong), nullptr});
    for (const std::string& moment : moments)
      state_.push_back({prefix + moment, weight.tensor.new_zeros(weight.tensor.sizes()), &weight});
  }
}

void Optimizer::update(const Tensors& gradients, std::span<const Rate> rates) {
  const at::NoGradGuard no_gradients;
  std::vector<ParamGroup> groups;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const auto found = std::ranges::find_if(groups, [&](const ParamGroup& group) {
      return group.rate.lr == rates[i].lr && group.rate.weight_decay == rates[i].weight_decay;
    });
    ParamGroup& group = found == groups.end() ? groups.emplace_back(ParamGroup{rates[i]}) : *found;
    const State* state = &state_[i * (1 + moments_)];
    group.parameters.push_back(parameters_[i]->tensor);
    group.is_sharded.push_back(parameters_[i]->is_sharded());
    group.gradients.push_back(gradients[i]);
    ++*state->tensor.data_ptr<int64_t>();
    group.steps.push_back(state->tensor);
    group.moments.resize(moments_);
    for (Tensors& moment : group.moments) moment.push_back((++state)->tensor);
  }
  for (const ParamGroup& group : groups) rule_(group);
}

}  // namespace core
