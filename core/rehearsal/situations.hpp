// What the rehearsal puts hooks through: the real loop and model on a few tiny batches, with the rare paths forced.
#pragma once

#include "core/rehearsal/child_process.hpp"
#include "core/train/session.hpp"

namespace core {

constexpr std::string_view kFullBatch = "a step at the full batch size";
constexpr std::string_view kLateSteps = "late steps of the real run, on tiny batches";

// Each situation is a run of its own, most of two epochs of two steps. It adds what broke to the child's findings, and
// returns whether nothing did.
class Situations {
 public:
  // Loads the hooks. With a world, all of its ranks take part, and what only follows from another's failure is among
  // the results.
  Situations(const Plan& plan, const Instances& instances, MakeEngine make_engine, ChildProcess& child,
             World* world = nullptr);

  // Stops at the first situation in which a hook breaks.
  void all(const std::set<int64_t>& late_steps = {});

  // One step of the plan's batch, in so many micro-batches. It finds only a lack of memory, and runs no hook.
  bool full_batch(int64_t micro_batches);

  // Only these steps of a run of the plan's length, which ends after the last of them.
  bool only(const std::set<int64_t>& steps);

  bool ordinary();
  bool signalled_and_resumed();

  // Sees each run after its on_end.
  std::function<void(Session&)> at_end = [](Session&) {};

 private:
  struct Force {
    Event before;
    int64_t step;
    std::function<void(Session&)> action;
  };

  bool run_one(std::string_view situation, const Force& force, const Checkpoint* from = nullptr);
  RunSetup next_setup(const Checkpoint* from);
  bool skipped();
  bool survives_restore(Session& session, const Checkpoint& checkpoint);
  void review(Session& session, Outcome outcome, std::string_view situation);
  void check_metrics();
  bool keeps_files() const { return folder_ == child_.folder; }

  const Plan& plan_;
  MakeEngine make_engine_;
  ChildProcess& child_;
  World alone_;
  World& world_;
  LoadedHooks hooks_;
  fs::path folder_;  // that of the lowest rank whose files this one can see
  int runs_ = 0;
  fs::path out_;
  std::set<std::string> written_;
  bool reached_the_end_ = false;
};

}  // namespace core
