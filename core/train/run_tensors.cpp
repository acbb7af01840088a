#include "core/train/run_tensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace core {

RunTensors::RunTensors(TensorTable& table, Engine& engine, World& world, size_t views)
    : engine_(engine), world_(world) {
  table.memory.device = engine.device();
  for (const std::string& name : engine.tensor_names()) {
    const bool* exists = nullptr;
    if (name.starts_with("outputs.") || name.starts_with("activations.")) exists = &has_outputs_;
    if (name == "loss" || name == "samples.loss") exists = &has_loss_;
    const size_t id = table.size();
    table.add(
        name, [this, id, exists] { return exists == nullptr || *exists ? engine_.view(id) : std::nullopt; },
        [this, id] { selected_.insert(id); }, engine.sharding(id));
  }
  const Sharding rows{world.size > 1 ? Sharding::kRows : Sharding::kWhole};
  table.add("samples.index", [this] { return inputs_.indices(); }, {}, rows);
  table.add("samples.label", [this] { return inputs_.labels(); }, {}, rows);
  for (const char* name : {"eval.features", "eval.labels", "eval.neighbors", "eval.neighbor_labels"})
    table.add(name,
              [this, name] { return evaluation_.contains(name) ? std::optional(evaluation_.at(name)) : std::nullopt; });
  for (size_t view = 0; view < views; ++view)
    table.add(fmt::format("inputs.view{}", view), [this, view] { return inputs_.view(view); }, {}, rows);
}

void RunTensors::watch_selected() {
  const std::string mine = fmt::format("{}", fmt::join(selected_, ","));
  for (const std::string& ids : world_.all_gather("the start of the loop", mine)) {
    for (const std::string& id : split_commas(ids)) engine_.watch(std::stoul(id));
  }
}

void RunTensors::show_inputs(Batch& batch, int64_t micro_batch, int64_t micro_batches) {
  inputs_.show(batch, micro_batch, micro_batches);
  has_outputs_ = has_loss_ = false;
}

void RunTensors::end_step() {
  has_outputs_ = has_loss_ = false;
  inputs_.clear();
}

}  // namespace core
