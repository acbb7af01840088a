// The steps of make_plan.
#pragma once

#include "core/startup/plan.hpp"

namespace core {

// Sets the plan's hooks and config.
void choose_and_link(Plan& plan, const Node& config, const Request& request, Problems& problems);
void take_digests(Instances& hooks);

// Sets the plan's data, format and schedule.
void open_data(Plan& plan, Problems& problems);

}  // namespace core
