#include "core/rehearsal/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/link/rank_rules.hpp"
#include "core/model/engine_library.hpp"
#include "core/rehearsal/late_steps.hpp"
#include "core/rehearsal/situations.hpp"
#include "core/startup/findings.hpp"
#include "core/startup/gpu_step.hpp"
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

// Runs situations in a child of each rank, and gives all ranks the findings of all.
class Rehearsal {
 public:
  Rehearsal(const Plan& plan, Rendezvous& rendezvous) : plan_(plan), rendezvous_(rendezvous) {}

  // A hook that breaks ends the rehearsal, so that is run again without that one until all have been seen.
  void run_until_all_are_seen() {
    std::set<int64_t> late_steps = late_steps_of(plan_);
    for (bool again = true, is_first = true; again; is_first = false) {
      Findings findings = run([&](Situations& situations) {
        if (!is_first || situations.full_batch(plan_.schedule.micro_batches)) situations.all(late_steps);
      });
      again = !findings.culprits.empty();
      warnings_.insert(findings.warnings.begin(), findings.warnings.end());
      if (findings.situation == kFullBatch) throw Refusal(batch_too_large(findings.problems.front()));
      if (findings.situation == kLateSteps && again && !confirm_late_failure(findings)) {
        late_steps.clear();
        continue;
      }
      take(findings);
    }
    for (const std::string& warning : warnings_) tell("warning: in the rehearsal, " + warning);
    refuse_if_any(problems_);
  }

 private:
  Findings run(const std::function<void(Situations&)>& body) {
    const Instances hooks = without(on_rank(plan_.hooks, plan_.rank_info.rank), left_out_);
    const auto in_child = [&](ChildProcess& child) {
      const std::unique_ptr<World> world = rendezvous_.form_world(
          fmt::format("rehearsal{}", rounds_),
          {location_in_hooks(hooks, child.call_site), [](const std::string& verdict) { tell(verdict); }});
      try {
        collect(child.findings.problems, [&] {
          Situations situations(plan_, hooks, make_engine_, child, world.get());
          body(situations);
        });
      } catch (const RankFailure& broken) {
        child.findings.rank_failures.emplace_back(broken.what());
      }
      if (!child.findings.problems.empty()) world->give_up(child.findings.problems[0].text);
    };
    ++rounds_;
    return pool_findings([&](const std::string& mine) { return rendezvous_.all_gather(mine); },
                         [&] { return run_in_child(hooks, plan_.settings.rehearsal.number("timeout_s"), in_child); });
  }

  void take(const Findings& findings) {
    problems_.insert(problems_.end(), findings.problems.begin(), findings.problems.end());
    // That the ranks broke up is news only if none of them knows a cause.
    if (findings.problems.empty() && !findings.rank_failures.empty())
      problems_.push_back({"the rehearsal failed: " + findings.rank_failures[0], "mend what that names"});
    for (const std::string& culprit : findings.culprits) left_out_.emplace(culprit, "it broke");
    add_dependents(plan_.hooks, left_out_);
  }

  // A sound hook may count on seeing every step. So it gets them all if they are few, and otherwise a gap that leads
  // nowhere late, to tell whether it is the gap that breaks it.
  bool confirm_late_failure(Findings& findings) {
    constexpr int64_t kMostStepsReplayed = 2000;
    const bool replays = findings.step <= kMostStepsReplayed;
    std::set<int64_t> steps = {1};
    if (replays) {
      for (int64_t step = 2; step <= findings.step; ++step) steps.insert(step);
    } else {
      steps.insert(3);
    }
    const bool breaks = !run([&](Situations& situations) { situations.only(steps); }).culprits.empty();
    if (breaks != replays) {
      warnings_.insert(
          fmt::format("hook '{}' breaks if steps are left out, so no late step was tried", findings.culprits[0]));
      return false;
    }
    for (Problem& problem : findings.problems) {
      problem.notes.push_back(
          fmt::format("at step {}, in epoch {}", findings.step, plan_.schedule.epoch_of(findings.step)));
      if (!replays)
        problem.fix += fmt::format("; if it only needs the steps before, set plugins.{}.wiring.rehearse to false",
                                   findings.culprits[0]);
    }
    return true;
  }

  // The kernel ends a process that is past its cgroup's limit, so a kill counts as a lack of memory too.
  Problem batch_too_large(const Problem& found) {
    if (!is_out_of_memory(found.text) && found.text.find("SIGKILL") == std::string::npos) return found;
    const Schedule& schedule = plan_.schedule;
    Problem problem{fmt::format("{}train.batch_size is {}, and a step on {} at once does not fit in memory",
                                plan_.settings.train["batch_size"].origin.prefix(), schedule.batch_size,
                                counted(schedule.micro_batch_size(), "image")),
                    "lower train.batch_size or data.image_size, or set trunk.checkpointing to true",
                    {found.text}};
    if (found.text.find("CUDA") != std::string::npos && gpu_step_of(plan_).why_no_graphs.empty())
      problem.notes.emplace_back("a step needs somewhat less memory with train.graphs set to false");
    bool has_fitted = false;
    const int64_t least = plan_.least_micro_batch();
    for (int64_t tried = schedule.micro_batches, count = 2 * tried; schedule.batch_size / count >= least; ++count) {
      if (schedule.batch_size % count != 0 || count < 2 * tried) continue;
      tried = count;
      if (!run([&](Situations& situations) { situations.full_batch(count); }).problems.empty()) continue;
      problem.fix = fmt::format("add --set train.accumulate={}, with which it fits", count);
      // The first that fits may do so only just, and the hooks need memory too.
      if (std::exchange(has_fitted, true)) break;
    }
    return problem;
  }

  const Plan& plan_;
  Rendezvous& rendezvous_;
  MakeEngine make_engine_ = load_engine();
  Reasons left_out_ = left_out_of_rehearsal(plan_.hooks);
  Problems problems_;
  std::set<std::string> warnings_;
  int rounds_ = 0;
};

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
  Rehearsal rehearsal(plan, rendezvous);
  const Clock::time_point began = Clock::now();
  rehearsal.run_until_all_are_seen();
  const auto left_out = left_out_of_rehearsal(plan.hooks);
  if (plan.rank_info.rank > 0) return keys_of(left_out);
  tell(fmt::format("rehearsed {} in {:.1f} s", counted(std::ssize(plan.hooks) - std::ssize(left_out), "hook"),
                   seconds_since(began)));
  for (const auto& [name, why] : left_out) tell(fmt::format("hook '{}' is not rehearsed: {}", name, why));
  return keys_of(left_out);
}

}  // namespace core
