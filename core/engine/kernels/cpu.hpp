// What a kernel runs on, and the numbers that it reads and writes.
#pragma once

#include <bit>
#include <cstdint>

namespace core {

// Each includes those before it.
enum class Isa { kPlain, kAvx2, kAvx512, kAvx512Bf16 };

// A kernel's result may depend on the instruction set, but never on how its threads happen to be scheduled.
struct Cpu {
  Isa isa;
  int threads;
};

struct Bf16 {
  uint16_t bits;
};

inline float widened(float value) { return value; }
inline float widened(Bf16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline void store(float& to, float value) { to = value; }

// Rounds to the nearest, and to even on a tie. A NaN stays one.
inline void store(Bf16& to, float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  to.bits = static_cast<uint16_t>((__builtin_isnan(value) ? 0x7fc00000 : rounded) >> 16);
}

}  // namespace core
