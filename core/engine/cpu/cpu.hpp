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
  bool uses_int16 = false;  // for products of float matrices; see int16.hpp
};

struct Bf16 {
  uint16_t bits;
};

inline float widened(float value) { return value; }
inline float widened(Bf16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

// Rounds to the nearest, and to even on a tie. A NaN stays one.
inline uint32_t bf16_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return (__builtin_isnan(value) ? 0x7fc00000 : rounded) >> 16;
}
inline uint32_t bf16_bits(Bf16 value) { return value.bits; }

inline void store(float& to, float value) { to = value; }
inline void store(Bf16& to, float value) { to.bits = static_cast<uint16_t>(bf16_bits(value)); }
inline void store(Bf16& to, const Bf16& value) { to.bits = value.bits; }

// Whether there is a matrix product for T, which convolutions, linear layers and attention are made of.
template <class T>
bool has_tiles(Isa isa) {
  return isa >= (sizeof(T) == sizeof(float) ? Isa::kAvx2 : Isa::kAvx512Bf16);
}

}  // namespace core
