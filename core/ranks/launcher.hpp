// --ranks N: starts the ranks of one machine, passes signals on, and sees that none outlives a failure.
#pragma once

#include "core/ranks/network.hpp"

namespace core {

// Returns in each rank with nothing, and with `place` set to that rank's. In the process that called it, it returns
// once all have ended, with their exit status, or 1 if they do not agree. The process must have no other thread.
// The ranks are forks, so they share the memory of LibTorch and of the data. They listen on loopback alone.
// If `threads` for each fit in the cores, each rank is kept to its own share of them.
std::optional<int> launch(const Network& network, RankInfo& info, int threads = 0);

}  // namespace core
