// Notices in a run's first steps that the model waits for its data.
#pragma once

#include "core/base/clock.hpp"
#include "core/startup/plan.hpp"

namespace core {

class LoaderPace {
 public:
  // For each batch, once it has come. Gives the share of the time that went on waiting, at most once, and only if that
  // is large. The first batch, which nothing can hide, does not count.
  std::optional<double> add(double seconds_waited);

 private:
  int64_t batches_ = 0;
  double waited_ = 0;
  Clock::time_point since_;
};

// The warning, with what would help this run.
std::string warning_of_slow_loader(const Plan& plan, int64_t workers, double share_waited);

}  // namespace core
