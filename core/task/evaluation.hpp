#pragma once

#include "core/task/session.hpp"

namespace core {

// Scores the trunk if an evaluation is due at this epoch's end, and fires on_eval. It changes nothing that training
// uses. Returns false if a signal cut it short; then no metric is written.
bool evaluate(Session& session);

}  // namespace core
