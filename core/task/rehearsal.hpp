// The last step of start-up: every hook meets every event before training does.
#pragma once

#include "core/ranks/meeting.hpp"
#include "core/task/engine.hpp"
#include "core/task/plan.hpp"

namespace core {

// The instances that are left out of the rehearsal, each with why.
std::map<std::string, std::string> left_out_of_rehearsal(const Instances& instances);

// Refuses, naming every hook that breaks. No hook may have been loaded in this process, and the data must have been.
// Throws Interrupted.
void rehearse(const Plan& plan, MakeEngine make_engine, Meeting& meeting);

}  // namespace core
