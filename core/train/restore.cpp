#include "core/train/restore.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/train/state_dict.hpp"

namespace core {
namespace {

// `name` is INSTANCE.MORE, perhaps after the prefixes of a copy.
bool is_reset(std::string_view name, const Names& reset) {
  for (const std::string_view prefix : {"remembered.", "copies."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return std::ranges::count(reset, name.substr(0, name.find('.'))) > 0;
}

// Of parameters.hooks.HOOK.NAME and the optimizer's state for it. Empty for any other.
std::string hook_that_owns(const std::string& tensor) {
  constexpr std::string_view kHooks = ".hooks.";
  const std::string_view rest = std::string_view(tensor).substr(tensor.find('.'));
  return rest.starts_with(kHooks)
             ? std::string(rest.substr(kHooks.size(), rest.find('.', kHooks.size()) - kHooks.size()))
             : "";
}

}  // namespace

void restore_tensors(TensorTable& table, const Checkpoint& checkpoint, const Names& reset) {
  const std::map<std::string, TensorView>& saved = checkpoint.content.tensors;
  const auto load = [&](size_t id) {
    const auto found = saved.find(table.name(id));
    if (found == saved.end() || found->second.element != table.state(id).element ||
        found->second.shape != table.whole_shape(id))
      return false;
    table.memory.copy(table.state(id), own_part(found->second, table.state(id), table.sharding(id)));
    return true;
  };
  for (const size_t id : model_ids(table)) {
    const std::string& name = table.name(id);
    // A hook's own parameters start anew if it is new, or is reset.
    const std::string hook = hook_that_owns(name);
    if ((!hook.empty() && (is_reset(hook, reset) || !saved.contains(name))) || load(id)) continue;
    throw Refusal(Problem{
        fmt::format("{} has the shape {}, and in {} it {}", name, table.whole_shape(id), shown(checkpoint.folder),
                    saved.contains(name) ? fmt::format("has {}", saved.at(name).shape) : "is missing"),
        "use the config that the checkpoint was saved with" + (hook.empty() ? "" : ", or give --reset-state " + hook)});
  }
  for (const size_t id : copy_ids(table)) {
    if (is_reset(table.name(id), reset) || !load(id)) table.refresh(id);
  }
}

void restore_scalars(Scalars& scalars, const CheckpointRecord& record, const Names& reset) {
  for (const Metric& saved : record.metrics) {
    if (Metric* metric = scalars.find(saved.name)) *metric = {saved.name, saved.value, saved.step, metric->is_member};
  }
  for (const auto& [knob, factors] : record.factors) {
    for (const auto& [owner, factor] : factors) {
      if (!scalars.knobs.contains(knob) || is_reset(owner, reset)) continue;
      std::map<std::string, double>& now = scalars.knobs.at(knob).factors;
      if (now.contains(owner)) now.at(owner) = factor;
    }
  }
}

void restore_frozen(ParameterGroups& groups, ModuleHolds& holds, const Runtime& runtime, const CheckpointRecord& record,
                    const Names& reset) {
  for (const auto& [owner, selection] : runtime.selections()) {
    if (is_reset(owner, reset)) continue;
    if (std::ranges::count(record.frozen, owner) > 0) groups.set_frozen(selection, true);
    if (selection.modules) holds.restore(record.held, selection);
  }
}

void restore_hooks(Dispatcher& dispatcher, const World& world, const Checkpoint& checkpoint, const Names& reset) {
  Problems problems;
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const std::string& name = hook.instance->name;
    const auto saved = std::ranges::find(checkpoint.record.hooks, name, &HookRecord::instance);
    if (saved == checkpoint.record.hooks.end() || !checkpoint.content.blobs.contains(name) || is_reset(name, reset))
      continue;
    int ranks = 1;
    while (checkpoint.content.blobs.contains(fmt::format("{}@{}", name, ranks))) ++ranks;
    if (hook.instance->manifest().ranks() == Ranks::kEach && ranks != world.size) {
      problems.push_back({fmt::format("hook '{}' keeps a state on each of {}, and {} has those of {}", name,
                                      counted(world.size, "rank"), shown(checkpoint.folder), ranks),
                          fmt::format("use as many ranks, or give --reset-state {} to drop its state", name)});
      continue;
    }
    try {
      dispatcher.load_state(hook, saved->state_version, saved_state(checkpoint, *hook.instance, world.rank));
    } catch (const HookFailure& failure) {
      problems.push_back(
          {failure.what(), fmt::format("load the hook that wrote {}, or give --reset-state {} to drop its state",
                                       shown(checkpoint.folder), name)});
    }
  }
  refuse_if_any(problems);
}

}  // namespace core
