#include "core/rehearsal/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/link/rank_rules.hpp"
#include "core/model/engine_library.hpp"
#include "core/rehearsal/situations.hpp"
#include "core/startup/findings.hpp"
#include "core/train/crash_guard.hpp"

namespace core {
namespace {

// A hook cannot be rehearsed without those that it must call.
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

Findings run_on_this_rank(const Plan& plan, const Instances& hooks, MakeEngine make_engine,
                          const Rendezvous& rendezvous, int round) {
  return run_in_child(hooks, plan.settings.rehearsal.number("timeout_s"), [&](ChildProcess& child) {
    const std::unique_ptr<World> world = rendezvous.form_world(
        fmt::format("rehearsal{}", round),
        {location_in_hooks(hooks, child.call_site), [](const std::string& verdict) { tell(verdict); }});
    try {
      collect(child.findings.problems, [&] { Situations(plan, hooks, make_engine, child, world.get()).all(); });
    } catch (const RankFailure& broken) {
      child.findings.rank_failures.emplace_back(broken.what());
    }
    if (!child.findings.problems.empty()) world->give_up(child.findings.problems[0].text);
  });
}

// A hook that breaks ends the rehearsal, so that is run again without that one until all have been seen.
void run_until_all_are_seen(const Plan& plan, MakeEngine make_engine, Rendezvous& rendezvous) {
  Reasons left_out = left_out_of_rehearsal(plan.hooks);
  Problems problems;
  std::set<std::string> warnings;
  int round = 0;
  for (bool again = true; again;) {
    const Instances hooks = without(on_rank(plan.hooks, plan.rank_info.rank), left_out);
    const Findings findings =
        pool_findings([&](const std::string& mine) { return rendezvous.all_gather(mine); },
                      [&] { return run_on_this_rank(plan, hooks, make_engine, rendezvous, ++round); });
    problems.insert(problems.end(), findings.problems.begin(), findings.problems.end());
    // That the ranks broke up is news only if none of them knows a cause.
    if (findings.problems.empty() && !findings.rank_failures.empty())
      problems.push_back({"the rehearsal failed: " + findings.rank_failures[0], "mend what that names"});
    warnings.insert(findings.warnings.begin(), findings.warnings.end());
    for (const std::string& culprit : findings.culprits) left_out.emplace(culprit, "it broke");
    add_dependents(plan.hooks, left_out);
    again = !findings.culprits.empty();
  }
  for (const std::string& warning : warnings) tell("warning: in the rehearsal, " + warning);
  refuse_if_any(problems);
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

Names rehearse(const Plan& plan, Rendezvous& rendezvous) {
  const MakeEngine make_engine = load_engine();
  const Clock::time_point began = Clock::now();
  run_until_all_are_seen(plan, make_engine, rendezvous);
  const auto left_out = left_out_of_rehearsal(plan.hooks);
  if (plan.rank_info.rank > 0) return keys_of(left_out);
  tell(fmt::format("rehearsed {} in {:.1f} s", counted(std::ssize(plan.hooks) - std::ssize(left_out), "hook"),
                   seconds_since(began)));
  for (const auto& [name, why] : left_out) tell(fmt::format("hook '{}' is not rehearsed: {}", name, why));
  return keys_of(left_out);
}

}  // namespace core
