// Whether a run's checkpoints fit on their disk. `bytes` is the size of one.
#pragma once

#include "core/store/checkpoint_store.hpp"

namespace core {

// Refuses a disk that has no room for one.
void require_room_to_save(const CheckpointStore& store, int64_t bytes);

// Refuses a disk that will be full before the expected checkpoints have been saved.
void require_room_for_expected(const CheckpointStore& store, int64_t bytes);

// A warning if there is no room for as many as are kept, and for the next beside them.
std::optional<std::string> warning_of_little_room(const CheckpointStore& store, int64_t bytes, int64_t steps);

}  // namespace core
