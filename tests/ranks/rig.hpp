// Jobs of several real processes, and ways to compare what they leave.
#pragma once

#include "tests/support/workspace.hpp"

namespace support {

// --set before each.
Words sets(const Words& assignments);

// Flags for so many ranks, without a rehearsal.
Words replicated(int ranks);
Words sharded(int ranks);

// Flags that load on_rank.cpp, with cues such as "on_step 3 1 stop".
Words on_rank(const std::string& cues = "");

class Ranks : public Workspace {
 protected:
  // Adam would blow up the rounding of a gradient that is nearly zero, so run.yaml trains with SGD.
  Ranks();

  // What follows `event` on each of its lines in the log of on_rank.cpp.
  Words seen(int rank, const std::string& event, const std::string& out = "out") const;

  // Every tensor of the newest checkpoints, each relative to its own size. Runs that round differently part if a ReLU's
  // input is within rounding of zero, which depends on the seed and the CPU. The sign of it is a first update that
  // agrees in all later layers, and is off in just one channel of the bias before that ReLU.
  void expect_same_state(const std::string& out, const std::string& expected, double tolerance = 2e-4) const;

  // Every metric but the speed, at every step.
  void expect_same_metrics(const std::string& out, const std::string& expected, double tolerance = 2e-4) const;

  // The processes whose working folder is this test's.
  std::vector<int> processes() const;
};

}  // namespace support
