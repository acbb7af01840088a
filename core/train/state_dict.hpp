// Which of a run's tensors and hooks' bytes a checkpoint holds, and under what names.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/store/checkpoint.hpp"

namespace core {

// The parameters, buffers and optimizer state; the copies that hooks keep; and both.
std::vector<size_t> model_ids(const TensorTable& table);
std::vector<size_t> copy_ids(const TensorTable& table);
std::vector<size_t> saved_ids(const TensorTable& table);

bool is_sharded(const TensorTable& table);

// Of a checkpoint's tensors, which are nearly all of it.
int64_t checkpoint_bytes(const TensorTable& table);

// Tensors to be written, whose values are fetched one at a time.
struct StateDict {
  SafeTensors content;
  Fetch fetch;
};

// As this rank holds them.
StateDict local_state_dict(Runtime& runtime, const std::vector<size_t>& ids);

// With shards gathered, so fetching is a collective. `what` is as for World::all_gather.
StateDict full_state_dict(Runtime& runtime, const std::vector<size_t>& ids, std::string what);

// A collective, which gives the bytes of each hook that keeps a state.
std::map<std::string, std::string> hook_states(Dispatcher& dispatcher, World& world, const std::string& what);

// Those of one hook, which must have some there.
std::string_view saved_state(const Checkpoint& checkpoint, const Instance& instance, int rank);

}  // namespace core
