// Brings a run to its end, whatever has gone wrong: every failure becomes an Outcome, on which all ranks agree.
#pragma once

#include "core/train/callbacks.hpp"
#include "core/train/outcome.hpp"
#include "core/train/votes.hpp"

namespace core {

// Runs `work`, and tells the other ranks if it throws.
void catch_failure(Outcome& outcome, const Votes& votes, World& world, const std::function<void()>& work);

// Fires on_error if the run has failed, and then on_end.
void fire_last_events(Outcome& outcome, Callbacks& callbacks, Dispatcher& dispatcher);

// A collective. The run has failed on all ranks if it has on any.
void agree_on_outcome(Outcome& outcome, Votes& votes, World& world);

}  // namespace core
