// A session's state: copied out of it, and put back.
#pragma once

#include "core/task/session.hpp"

namespace core {

// Copies the state, and leaves the writing to the shelf. It saves nothing that is not finite, and warns instead. A
// sharded state is gathered and written a tensor at a time, before this returns. Gives the folder.
std::optional<fs::path> begin_checkpoint(Session& session, const Names& labels);

// Of a checkpoint's tensors, which are nearly all of it.
int64_t checkpoint_bytes(const Session& session);

// These two write what this rank holds, and need no other.
void write_tensors(Session& session, const std::vector<size_t>& ids, const fs::path& file);

// The model and the optimizer as they are in the middle of a step, whole when this returns. Gives the folder.
fs::path write_snapshot(Session& session, const std::string& label);

// Hooks named in `reset` keep the state that they were created with. Refuses what does not fit.
void restore(Session& session, const Checkpoint& checkpoint, const Names& reset);

// The bytes of a hook that has some there.
std::string_view saved_state(const Checkpoint& checkpoint, const Instance& instance, int rank);

// host.remember, and what host.rewind leads to.
void make_room_to_remember(Session& session);
bool remember(Session& session);
void rewind(Session& session);

}  // namespace core
