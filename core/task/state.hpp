// A session's state: copied out of it, and put back.
#pragma once

#include "core/task/session.hpp"

namespace core {

// Copies the state, and leaves the writing to the shelf. It saves nothing that is not finite, and warns instead.
void begin_checkpoint(Session& session, const Names& labels);

// The model and the optimizer as they are in the middle of a step, whole when this returns. Gives the folder.
fs::path write_snapshot(Session& session, const std::string& label);

// Hooks named in `reset` keep the state that they were created with. Refuses what does not fit.
void restore(Session& session, const Checkpoint& checkpoint, const Names& reset);

// host.remember, and what host.rewind leads to.
bool remember(Session& session);
void rewind(Session& session);

}  // namespace core
