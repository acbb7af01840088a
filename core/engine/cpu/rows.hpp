// Arithmetic along a row, written so that the compiler vectorises it. Only kernels include this.
#pragma once

#include <array>

#include "core/engine/cpu/cpu.hpp"

namespace core {

// Combines term(0) to term(count - 1) in 16 lanes, and then the lanes, so the order is the same on every CPU.
// A term may write to its own place in a row.
template <class Term, class Combine>
float fold(int64_t count, float start, const Term& term, const Combine& combine) {
  constexpr int64_t kLanes = 16;
  std::array<float, kLanes> lanes;  // NOLINT(*-member-init)
  lanes.fill(start);
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) {
#pragma omp simd
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = combine(lanes[i], term(first + i));
  }
#pragma GCC unroll 4
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
    for (int64_t i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  float result = lanes[0];
  for (; first < count; ++first) result = combine(result, term(first));
  return result;
}

template <class Term>
float sum_of(int64_t count, const Term& term) {
  return fold(count, 0, term, [](float a, float b) { return a + b; });
}

// It passes over NaN.
template <class Term>
float largest_of(int64_t count, const Term& term) {
  return fold(count, -__builtin_inff(), term, [](float a, float b) { return b > a ? b : a; });
}

// 2 to the x for x up to 127, within 3e-7 of itself. Below -87 it is 0, which keeps products from becoming subnormal.
inline float power_of_two(float x) {
  constexpr float kRounder = 0x1.8p23F;  // a sum with this has the nearest integer in its last bits
  const float shifted = x + kRounder;
  const float rest = x - (shifted - kRounder);
  float series = 1.5403530e-4F;  // Taylor's: powers of ln 2 over factorials
  for (const float coefficient : {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F})
    series = (series * rest) + coefficient;
  const auto power = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return x < -87 ? 0 : series * power;
}

}  // namespace core
