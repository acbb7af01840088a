#pragma once

#include "core/task/session.hpp"

namespace core {

// One batch, from on_batch to on_step. `since` is when the step before ended, and is moved on.
void take_step(Session& session, Loader& loader, Clock::time_point& since);

// Whether the run is on a GPU, and nothing can change its inputs. They then travel early, and as bytes.
bool sends_inputs_as_they_are(const Session& session);

}  // namespace core
