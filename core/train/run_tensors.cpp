#include "core/train/run_tensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace core {

RunTensors::RunTensors(TensorTable& table, Engine& engine, World& world, const Plan& plan)
    : engine_(engine), world_(world) {
  table.memory.device = engine.device();
  const Names modules = engine.module_names();
  const std::set<std::string> is_module(modules.begin(), modules.end());
  for (const std::string& name : engine.tensor_names()) {
    const bool* exists = nullptr;
    if (name.starts_with("outputs.") || name.starts_with("activations.")) exists = &has_outputs_;
    if (name == "loss" || name == "samples.loss") exists = &has_loss_;
    const size_t id = table.size();
    table.add(
        name, [this, id, exists] { return exists == nullptr || *exists ? engine_.view(id) : std::nullopt; },
        [this, id] { selected_.insert(id); }, engine.sharding(id));
    if (!engine.can_exist(id)) table.mark_as_never_there(id);
    if (name.starts_with("activations.") && !is_module.contains(name.substr(name.find('.') + 1)))
      table.hide_from_wildcards(id);
  }
  const Sharding rows{world.size > 1 ? Sharding::kRows : Sharding::kWhole};
  table.add("samples.index", [this] { return inputs_.indices(); }, {}, rows);
  table.add("samples.label", [this] { return inputs_.labels(); }, {}, rows);
  table.hide_from_wildcards(table.add("samples.seed", [this] { return inputs_.seeds(); }, {}, rows));
  for (const char* name : {"eval.features", "eval.labels", "eval.neighbors", "eval.neighbor_labels"})
    table.add(name,
              [this, name] { return evaluation_.contains(name) ? std::optional(evaluation_.at(name)) : std::nullopt; });
  for (const bool are_pixels : {false, true}) {
    for (size_t view = 0; view < plan.settings.views.size() && (!are_pixels || plan.shows_pixels()); ++view) {
      table.add(
          fmt::format("{}.view{}", are_pixels ? "pixels" : "inputs", view),
          [this, view, are_pixels] { return are_pixels == has_pixels_ ? inputs_.view(view) : std::nullopt; }, {}, rows);
    }
  }
}

void RunTensors::watch_selected() {
  const std::string mine = fmt::format("{}", fmt::join(selected_, ","));
  for (const std::string& ids : world_.all_gather("the start of the loop", mine)) {
    for (const std::string& id : split_commas(ids)) engine_.watch(std::stoul(id));
  }
}

void RunTensors::show_pixels(Batch& batch) {
  inputs_.show(batch, 0, 1);
  has_pixels_ = true;
}

void RunTensors::show_inputs(Batch& batch, int64_t micro_batch, int64_t micro_batches) {
  inputs_.show(batch, micro_batch, micro_batches);
  has_pixels_ = has_outputs_ = has_loss_ = false;
}

void RunTensors::end_step() {
  has_outputs_ = has_loss_ = false;
  inputs_.clear();
}

}  // namespace core
