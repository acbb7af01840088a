// From a command line to ranks that agree on what they are about to run.
#pragma once

#include "core/ranks/meeting.hpp"
#include "core/task/start.hpp"

namespace core {

struct Job {
  Plan plan;
  Start start;
  std::unique_ptr<Meeting> meeting;  // null if there is nothing to run, and in a launcher
  std::optional<int> status;         // in the process that launched the ranks: theirs, since they have ended by now
};

// Makes the plan and loads the data. With --ranks it starts the ranks, and returns in each of them too. Ranks that
// another launcher started compare their plans, and all refuse if one does. `place` becomes this process's own, early
// enough for the caller to know it after a refusal.
Job open_job(const Request& request, Place& place);

// Loads LibTorch, for good.
const Network& load_network();

}  // namespace core
