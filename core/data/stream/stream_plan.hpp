#pragma once

#include <cstdint>

#include "core/base/problems.hpp"

namespace core {

// How a loader should fetch images before it reads them.
struct StreamPlan {
  int64_t images_ahead = 0;  // 0 if they can be read where they lie
  int64_t threads = 0;
  std::optional<Problem> cannot_train{};  // in its shuffled order, with a cache of this size
  std::optional<double> retry_seconds{};  // if some of them are remote
  std::string summary{};                  // of the cache, for a user

  bool is_streamed() const { return images_ahead > 0; }
};

}  // namespace core
