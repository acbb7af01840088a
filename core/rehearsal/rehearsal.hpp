// The last step of start-up: every hook meets every event before training does.
#pragma once

#include "core/ranks/rendezvous.hpp"
#include "core/startup/plan.hpp"

namespace core {

// By instance.
using Reasons = std::map<std::string, std::string>;

Reasons left_out_of_rehearsal(const Instances& instances);
Instances without(Instances instances, const Reasons& left_out);

// Refuses, naming every hook that breaks. No hook may have been loaded in this process, and the data must have been.
// Throws Interrupted. Gives the hooks that it left out.
Names rehearse(const Plan& plan, Rendezvous& rendezvous);

}  // namespace core
