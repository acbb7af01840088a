// Progress on stderr for work outside the training loop.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/clock.hpp"

namespace core {

// On a terminal it is one line that is redrawn. Elsewhere it is a line every half a minute.
class Progress {
 public:
  // A total of 0 is unknown.
  Progress(std::string task, int64_t total, std::string unit);

  void advance(int64_t count);

  // Leaves a line that says how much was done, and in what time.
  void finish() const;

 private:
  std::string task_;
  int64_t total_;
  std::string unit_;
  int64_t done_ = 0;
  Clock::time_point began_ = Clock::now();
  double shown_at_ = 0;
};

}  // namespace core
