// The steps of make_plan.
#pragma once

#include "core/startup/plan.hpp"

namespace core {

// Sets the plan's settings, hooks and config. Refuses, with the problems so far, a config that cannot be read at all.
void configure_and_link(Plan& plan, const Request& request, Problems& problems);
void take_digests(Instances& hooks);

// Sets the plan's data, format and schedule.
void open_data(Plan& plan, const Request& request, Problems& problems);

// Sets the plan's splits and format. A run that began before GIF and the later formats were read goes on without them.
void open_splits_as_earlier(Plan& plan, const Request& request, Problems& problems);

// Adds to the plan's warnings what may make the run, or a score, mean nothing. The plan must have no problem.
void note_doubts(Plan& plan);

}  // namespace core
