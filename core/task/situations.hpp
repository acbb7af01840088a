// What the rehearsal puts hooks through: the real loop and model on a few tiny batches, with the rare paths forced.
#pragma once

#include "core/task/loop.hpp"
#include "core/task/trial.hpp"

namespace core {

// Each situation is a run of its own, of two epochs of two steps. It adds what broke to the trial's findings, and
// returns whether nothing did.
class Play {
 public:
  // Loads the hooks. With a team, all of its ranks play, and what only follows from another's failure is among the
  // results.
  Play(const Plan& plan, const Instances& instances, MakeEngine make_engine, Trial& trial, Team* team = nullptr);

  // Stops at the first situation in which a hook breaks.
  void all();

  bool ordinary();
  bool signalled_and_resumed();

  // Sees each run after its on_end.
  std::function<void(Session&)> at_end = [](Session&) {};

 private:
  struct Force {
    Event before;
    int64_t step;
    std::function<void(Session&)> act;
  };

  bool act(std::string_view situation, const Force& force, const Checkpoint* from = nullptr);
  bool skipped();
  bool survives_restore(Session& session, const Checkpoint& checkpoint);
  void review(Session& session, Outcome outcome, std::string_view situation);
  void check_metrics();

  const Plan& plan_;
  MakeEngine make_engine_;
  Trial& trial_;
  Team alone_;
  Team& team_;
  Cast cast_;
  fs::path folder_;  // that of the lowest rank whose files this one can see
  int runs_ = 0;
  fs::path out_;
  std::set<std::string> written_;
  bool reached_the_end_ = false;
};

}  // namespace core
