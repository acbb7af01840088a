#include "core/engine/tensor_names.hpp"

namespace core {
namespace {

Sharding sharding_of(const StoredWeight* weight) {
  if (weight == nullptr || !weight->is_sharded()) return {};
  const TensorView whole = TensorView::row_major(nullptr, Element::kFloat32, weight->shape);
  return {Sharding::kShard, weight->shape, weight->first_row * whole.strides.front()};
}

}  // namespace

EngineTensors list_tensors(const Model& model, const Optimizer& optimizer, LossScale& loss_scale, int64_t ranks) {
  using enum TensorEntry::Kind;
  EngineTensors table;
  const auto add = [&](std::string name, TensorEntry entry) {
    table.names.push_back(std::move(name));
    table.entries.push_back(std::move(entry));
  };
  const Registry& registry = model.registry();
  const std::vector<StoredWeight>& weights = registry.weights();
  const Names& modules = registry.modules();
  for (const size_t id : registry.parameters())
    add("parameters." + weights[id].name, {kParameter, id, weights[id].tensor, sharding_of(&weights[id])});
  for (const auto& [name, tensor] : registry.buffers()) add("buffers." + name, {kOtherState, 0, tensor});
  for (const StoredWeight& weight : weights) {
    if (!weight.is_parameter) add("buffers." + weight.name, {kOtherState, 0, weight.tensor, sharding_of(&weight)});
  }
  for (const auto& [name, tensor, shaped_as] : optimizer.state())
    add("optimizer." + name, {kOtherState, 0, tensor, sharding_of(shaped_as)});
  add("optimizer.loss_scale", {kOtherState, 0, tensor_of({&loss_scale.scale})});
  add("optimizer.loss_scale_good_steps", {kOtherState, 0, tensor_of({&loss_scale.good_steps, Element::kInt64})});
  const Sharding rows{ranks > 1 ? Sharding::kRows : Sharding::kWhole};
  add("outputs.features", {kActivation, model.trunk_id(), {}, rows});
  add("outputs.embeddings", {kActivation, model.head_id(), {}, rows});
  for (size_t i = 0; i < modules.size(); ++i) add("activations." + modules[i], {kActivation, i, {}, rows});
  for (size_t i = 0; i < registry.probes().size(); ++i)
    add("activations." + registry.probes()[i], {kActivation, Registry::kFirstProbe + i, {}, rows});
  add("loss", {kLoss});
  add("samples.loss", {kSampleLosses, 0, {}, rows});
  for (size_t i = 0; i < registry.parameters().size(); ++i) {
    const StoredWeight& weight = weights[registry.parameters()[i]];
    add("gradients." + weight.name, {kGradient, i, {}, sharding_of(&weight)});
  }
  return table;
}

}  // namespace core
