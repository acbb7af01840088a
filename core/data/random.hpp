// Random numbers that depend on their key alone, and are the same with every compiler and C++ library.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace core {

// SplitMix64.
class Random {
 public:
  Random(std::initializer_list<uint64_t> key) {
    for (const uint64_t part : key) state_ = next() ^ part;
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // From `low` up to, but not including, `high`.
  double uniform(double low, double high) { return low + ((high - low) * static_cast<double>(next() >> 11) * 0x1p-53); }

  // From 0 up to, but not including, `limit`.
  int64_t below(int64_t limit) { return static_cast<int64_t>(next() % static_cast<uint64_t>(limit)); }

  bool chance(double probability) { return uniform(0, 1) < probability; }

 private:
  uint64_t state_ = 0;
};

}  // namespace core
