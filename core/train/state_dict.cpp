#include "core/train/state_dict.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

std::string state_key(const Instance& instance, int rank) {
  const bool is_own = rank > 0 && instance.manifest().ranks() == Ranks::kEach;
  return is_own ? fmt::format("{}@{}", instance.name, rank) : instance.name;
}

StateDict state_dict(Runtime& runtime, const std::vector<size_t>& ids, bool is_full,
                     std::function<OwnedTensor(size_t id)> fetch) {
  const TensorTable& table = runtime.tensors;
  SafeTensors content;
  std::map<std::string, size_t> by_name;
  runtime.exporter.write_back();
  for (const size_t id : ids) {
    std::optional<TensorView> tensor = table.view(id);
    if (tensor && is_full && table.sharding(id).kind == Sharding::kShard) tensor->shape = table.sharding(id).whole;
    if (!tensor || tensor->count() == 0) continue;
    content.tensors[table.name(id)] = *tensor;
    by_name[table.name(id)] = id;
  }
  return {content, [by_name, fetch = std::move(fetch)](const std::string& name) { return fetch(by_name.at(name)); }};
}

}  // namespace

std::vector<size_t> model_ids(const TensorTable& table) {
  return table.starting_with({"parameters.", "buffers.", "optimizer."});
}

std::vector<size_t> copy_ids(const TensorTable& table) {
  return table.starting_with({"copies.", "remembered.", "sampler.", "this_epoch."});
}

std::vector<size_t> saved_ids(const TensorTable& table) {
  std::vector<size_t> ids = model_ids(table);
  std::ranges::copy(copy_ids(table), std::back_inserter(ids));
  return ids;
}

bool is_sharded(const TensorTable& table) {
  return std::ranges::any_of(model_ids(table), [&](size_t id) { return table.sharding(id).kind == Sharding::kShard; });
}

int64_t checkpoint_bytes(const TensorTable& table) {
  size_t bytes = 0;
  for (const size_t id : saved_ids(table)) {
    TensorView whole = table.state(id);
    whole.shape = table.whole_shape(id);
    bytes += whole.bytes();
  }
  return static_cast<int64_t>(bytes);
}

StateDict local_state_dict(Runtime& runtime, const std::vector<size_t>& ids) {
  return state_dict(runtime, ids, false,
                    [&table = runtime.tensors](size_t id) { return table.memory.on_host(table.state(id)); });
}

StateDict full_state_dict(Runtime& runtime, const std::vector<size_t>& ids, std::string what) {
  return state_dict(runtime, ids, true,
                    [&runtime, what = std::move(what)](size_t id) { return runtime.full_tensors.gather(id, 0, what); });
}

std::map<std::string, std::string> hook_states(Dispatcher& dispatcher, World& world, const std::string& what) {
  std::map<std::string, std::string> states;
  for (Dispatcher::Hook& hook : dispatcher.hooks()) {
    const Instance& instance = *hook.instance;
    if (instance.manifest().state_version == 0) continue;
    Names all = {dispatcher.save_state(hook)};
    if (instance.manifest().ranks() == Ranks::kEach) all = world.all_gather(what, all[0]);
    for (size_t rank = 0; rank < all.size(); ++rank) states[state_key(instance, static_cast<int>(rank))] = all[rank];
  }
  return states;
}

std::string_view saved_state(const Checkpoint& checkpoint, const Instance& instance, int rank) {
  return checkpoint.content.blobs.at(state_key(instance, rank));
}

}  // namespace core
