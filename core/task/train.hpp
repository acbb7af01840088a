// A whole run, from the plan to summary.json.
#pragma once

#include "core/task/job.hpp"
#include "core/task/loop.hpp"

namespace core {

struct Result {
  Outcome outcome;
  bool took_a_step = false;  // in this process
  int64_t last_step = 0;     // that was begun
  int64_t steps = 0;
  double images_per_s = 0;
  std::vector<Metric> metrics{};
  fs::path last_snapshot{};
};

// Refuses what goes wrong before the output folder is touched. What goes wrong later is in the result.
Result train(Job& job, bool with_rehearsal);

}  // namespace core
