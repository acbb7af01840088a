#include "core/engine/cpu/tiles.hpp"

#include <stdexcept>

#ifdef __x86_64__
#include "core/engine/cpu/int16.hpp"
#include "core/engine/cpu/vectors.hpp"

namespace core {
namespace {

// Words are carried as floats, whose bits no move changes. The loops must unroll for the sums to stay in registers.
template <class Set, int64_t kVectors, class Result, int64_t kRows = kTileRows>
void multiply(const Tile& tile) {
  if constexpr (kRows > 1) {
    if (tile.rows < kRows) return multiply<Set, kVectors, Result, kRows - 1>(tile);
  }
  auto* const c = static_cast<Result*>(tile.c);
  const auto place = [c, c_row = tile.c_row](int64_t i) {
    return c + (i / kVectors * c_row) + (i % kVectors * kLanes<Set>);
  };
  typename Set::Vector sums[kRows * kVectors];  // NOLINT(*-avoid-c-arrays): std::array drops a vector's attributes
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) {
    sums[i] = typename Set::Vector{};
    __builtin_prefetch(place(i));
  }
  for (const Run& run : tile.runs) {
    const float* a = static_cast<const float*>(tile.a) + run.a;
    const float* b = static_cast<const float*>(tile.b) + run.b;
    const float* const end = b + (run.length * kVectors * kLanes<Set>);
#pragma GCC unroll 2
    for (; b != end; a += tile.a_step, b += kVectors * kLanes<Set>) {
#pragma GCC unroll 24
      for (int64_t i = 0; i < kRows * kVectors; ++i) {
        float word = 0;
        std::memcpy(&word, a + (i / kVectors * tile.a_row), sizeof word);
        typename Set::Vector column;
        Set::load(column, b + (i % kVectors * kLanes<Set>));
        Set::add_product(sums[i], word, column);
      }
    }
  }
  if (const Addend addend = tile.addend; addend.data != nullptr) {
#pragma GCC unroll 24
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      typename Set::Vector before;
      Set::load(before, addend.data + (i / kVectors * addend.row) + (i % kVectors * kLanes<Set>));
      sums[i] += before;
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) Set::store(place(i), sums[i]);
}

template <class Set, int64_t kVectors>
Multiplier with() {
  return {kVectors * kLanes<Set>, kPerWord<typename Set::Element>,
          Set::template run<multiply<Set, kVectors, typename Set::Element>>,
          Set::template run<multiply<Set, kVectors, float>>};
}

}  // namespace

template <class T>
Multiplier multiplier(const Cpu& cpu, int64_t width) {
  if (std::is_same_v<T, float> && cpu.uses_int16) return {kInt16Columns, 2, multiply_int16, multiply_int16, true};
  if (cpu.isa == Isa::kAvx2) return with<Avx2, 2>();
  return width % 64 == 0 ? with<Widest<T>, 4>() : with<Widest<T>, 2>();
}

#else

namespace core {

template <class T>
Multiplier multiplier(const Cpu& /*cpu*/, int64_t /*width*/) {
  throw std::logic_error("only x86-64 has tiles");
}

#endif

template Multiplier multiplier<float>(const Cpu&, int64_t);
template Multiplier multiplier<Bf16>(const Cpu&, int64_t);

}  // namespace core
