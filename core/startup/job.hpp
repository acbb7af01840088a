// From a command line to ranks that agree on what they are about to run.
#pragma once

#include "core/ranks/rendezvous.hpp"
#include "core/startup/start_point.hpp"

namespace core {

struct Job {
  Plan plan;
  StartPoint start;
  std::unique_ptr<Rendezvous> rendezvous;  // null if there is nothing to run, and in a launcher
  std::optional<int> status;  // in the process that launched the ranks: theirs, since they have ended by now
};

// Makes the plan and loads the data. With --ranks it starts the ranks, and returns in each of them too. Ranks that
// another launcher started compare their plans, and all refuse if one does. `rank_info` becomes this process's own,
// early enough for the caller to know it after a refusal.
Job open_job(const Request& request, RankInfo& rank_info);

}  // namespace core
