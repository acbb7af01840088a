#include "core/task/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/ranks.hpp"
#include "core/task/situations.hpp"
#include "core/task/together.hpp"

namespace core {
namespace {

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

Findings play_on_this_rank(const Plan& plan, const Instances& players, MakeEngine make_engine, const Meeting& meeting,
                           int round) {
  return try_in_child(players, plan.settings.rehearsal.number("timeout_s"), [&](Trial& trial) {
    const std::unique_ptr<Team> team = meeting.form_team(
        fmt::format("rehearsal{}", round),
        {whereabouts_of(players, trial.breadcrumb), [](const std::string& verdict) { tell(verdict); }});
    try {
      collect(trial.findings.problems, [&] { Play(plan, players, make_engine, trial, team.get()).all(); });
    } catch (const TeamBroken& broken) {
      trial.findings.breakups.emplace_back(broken.what());
    }
    if (!trial.findings.problems.empty()) team->give_up(trial.findings.problems[0].text);
  });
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

Instances without(Instances instances, const Reasons& left_out) {
  std::erase_if(instances, [&](const Instance& each) { return left_out.contains(each.name); });
  return instances;
}

// A hook that breaks ends the play, so it is played again without that one until all have been seen.
void rehearse(const Plan& plan, MakeEngine make_engine, Meeting& meeting) {
  Reasons left_out = left_out_of_rehearsal(plan.hooks);
  Problems problems;
  std::set<std::string> warnings;
  int round = 0;
  for (bool again = true; again;) {
    const Instances players = without(on_rank(plan.hooks, plan.place.rank), left_out);
    const Findings findings =
        pool_findings([&](const std::string& mine) { return meeting.exchange(mine); },
                      [&] { return play_on_this_rank(plan, players, make_engine, meeting, ++round); });
    problems.insert(problems.end(), findings.problems.begin(), findings.problems.end());
    // That the ranks broke up is news only if none of them knows a cause.
    if (findings.problems.empty() && !findings.breakups.empty())
      problems.push_back({"the rehearsal failed: " + findings.breakups[0], "mend what that names"});
    warnings.insert(findings.warnings.begin(), findings.warnings.end());
    for (const std::string& culprit : findings.culprits) left_out.emplace(culprit, "it broke");
    add_dependents(plan.hooks, left_out);
    again = !findings.culprits.empty();
  }
  for (const std::string& warning : warnings) tell("warning: in the rehearsal, " + warning);
  refuse_if_any(problems);
}

}  // namespace core
