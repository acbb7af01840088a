// The first meeting of ranks that a launcher has started.
//
// torchrun keeps its store when it restarts the ranks, with all of their keys, and none of its variables names the
// attempt: each node counts its own restarts. So rank 0 makes up a name, and hands it to those ranks that answer to it.
#pragma once

#include "core/base/text.hpp"
#include "core/ranks/network.hpp"

namespace core {

struct Attendance {
  std::string job;          // for RankInfo, and new to the store
  bool is_restart = false;  // the same on all ranks
  Names missing{};          // such as "rank 3", if the time has run out
};

// Each machine's first rank says so if the wait is long, and a signal then throws Interrupted. What is left of an
// earlier attempt is told to end. A lost store throws a std::exception.
Attendance call_roll(const Network& network, const RankInfo& info, double timeout);

}  // namespace core
