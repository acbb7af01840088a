// What ranks settle among themselves while they train. With one rank these cost nothing.
#pragma once

#include "core/task/session.hpp"

namespace core {

// Gives every rank the votes of all, so nothing may be decided by a vote before this. The first rank shows the lines
// that another has said and it has not.
void settle_votes(Session& session, Event after);

// Whether it holds on all ranks. `what` is as for Team::exchange.
bool holds_on_all(Session& session, std::string_view what, bool mine);

// The words by which ranks tell that they are at the same point.
std::string at_step(const Session& session, std::string_view what);

// Refuses on all ranks if only some have a GPU.
void require_one_kind_of_device(const Session& session);

// What one rank's hooks watch is watched on all, since that can change which collectives the model makes.
void watch_together(Session& session);

}  // namespace core
