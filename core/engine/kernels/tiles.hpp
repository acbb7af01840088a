// The innermost loop of a convolution: a few rows of a matrix product, summed in registers as floats.
// It multiplies words of 32 bits. A word is one float, or two bf16 whose two products are both added.
#pragma once

#include <memory>
#include <new>
#include <span>

#include "core/engine/kernels/cpu.hpp"

namespace core {

constexpr int64_t kTileRows = 6;

template <class T>
constexpr int64_t kPerWord = sizeof(uint32_t) / sizeof(T);

constexpr std::align_val_t kCacheLine{64};

struct ReleaseAligned {
  void operator()(void* memory) const { operator delete(memory, kCacheLine); }
};

template <class T>
using Aligned = std::unique_ptr<T, ReleaseAligned>;

// Room for packed operands, not initialised. It starts on a cache line, so that no vector straddles two.
template <class T>
Aligned<T> aligned(int64_t count) {
  return Aligned<T>(static_cast<T*>(operator new(count * sizeof(T), kCacheLine)));
}

// A stretch of the sum: where it starts in a and b, in words, and how many terms it has.
struct Run {
  int64_t a;
  int64_t b;
  int64_t length;
};

// For each run and each k below its length: c[row][column] += a[run.a + row * a_row + k * a_step] *
//                                                             b[run.b + k * columns + column]
struct Tile {
  int64_t rows;  // from 1 to kTileRows
  std::span<const Run> runs;
  const void* a;
  int64_t a_row;
  int64_t a_step;
  const void* b;
  void* c;
  int64_t c_row;  // in c's own elements
};

struct Multiplier {
  int64_t columns;
  void (*store)(const Tile&);  // overwrites c, which holds T
  void (*add)(const Tile&);    // adds to c, which holds floats
};

// The one with the most columns that divide `width`, a multiple of 32. float needs kAvx2, and Bf16 needs kAvx512Bf16.
template <class T>
Multiplier multiplier(Isa isa, int64_t width);

}  // namespace core
