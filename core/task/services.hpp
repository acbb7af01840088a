#pragma once

#include "core/task/session.hpp"

namespace core {

// The host.* methods that act on a run. hook.h says what each does.
void offer_services(Session& session);

}  // namespace core
