#pragma once

#include <cstdint>

namespace core {

// How many lots of `by` it takes to hold `count`.
constexpr int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }

}  // namespace core
