// The real run, from loading the hooks to summary.json.
#pragma once

#include "core/base/metric.hpp"
#include "core/startup/job.hpp"
#include "core/train/outcome.hpp"

namespace core {

struct TrainResult {
  Outcome outcome;
  bool took_a_step = false;  // in this process
  int64_t last_step = 0;     // that was begun
  int64_t steps = 0;
  double images_per_s = 0;
  std::vector<Metric> metrics{};
  fs::path diagnostics{};  // the newest snapshot, or a backtrace
  Names warnings{};        // as in summary.json
  Names results{};
  Names changes{};  // a line for each score that has a baseline
};

// Refuses what goes wrong before the output folder is touched. What goes wrong later is in the result.
// `unrehearsed` are the hooks that the summary marks so.
TrainResult train(Job& job, const Names& unrehearsed);

}  // namespace core
