#include "core/task/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/task/situations.hpp"

namespace core {
namespace {

using Reasons = std::map<std::string, std::string>;

// A hook cannot play without those that it must call.
void add_dependents(const Instances& instances, Reasons& left_out) {
  for (size_t known = 0; std::exchange(known, left_out.size()) != left_out.size();) {
    for (const Instance& instance : instances) {
      for (size_t i = 0; i < instance.providers.size(); ++i) {
        if (instance.manifest().requirements[i].optional || !left_out.contains(instance.providers[i])) continue;
        left_out.emplace(instance.name, fmt::format("it calls '{}', which is not", instance.providers[i]));
      }
    }
  }
}

}  // namespace

Reasons left_out_of_rehearsal(const Instances& instances) {
  Reasons left_out;
  for (const Instance& instance : instances) {
    if (instance.wiring.rehearse) continue;
    left_out[instance.name] =
        instance.manifest().external == External::kSkip ? "it acts outside the output folder" : "its wiring says so";
  }
  add_dependents(instances, left_out);
  return left_out;
}

// A hook that breaks ends the play, so it is played again without that one until all have been seen.
void rehearse(const Plan& plan, MakeEngine make_engine) {
  Reasons left_out = left_out_of_rehearsal(plan.hooks);
  Problems problems;
  std::set<std::string> warnings;
  for (bool again = true; again;) {
    Instances players = plan.hooks;
    std::erase_if(players, [&](const Instance& each) { return left_out.contains(each.name); });
    const Findings findings = try_in_child(players, plan.settings.rehearsal.number("timeout_s"),
                                           [&](Trial& trial) { Play(plan, players, make_engine, trial).all(); });
    problems.insert(problems.end(), findings.problems.begin(), findings.problems.end());
    warnings.insert(findings.warnings.begin(), findings.warnings.end());
    for (const std::string& culprit : findings.culprits) left_out.emplace(culprit, "it broke");
    add_dependents(plan.hooks, left_out);
    again = !findings.culprits.empty();
  }
  for (const std::string& warning : warnings) tell("warning: in the rehearsal, " + warning);
  refuse_if_any(problems);
}

}  // namespace core
