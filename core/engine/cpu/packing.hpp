// Moves numbers into the order in which tiles read them. Only kernels include this.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>

#include "core/engine/cpu/tiles.hpp"

namespace core {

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

// The distance between blocks of `count` elements. The extra line keeps them from falling into one set of the cache.
template <class T>
constexpr int64_t spaced(int64_t count) {
  return count + (kLineWords * kPerWord<T>);
}

template <class To, class From>
void convert(const From* from, int64_t count, To* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) store(to[i], from[i]);
}

// Makes `count` words of T from a line. The upper halves of bf16 words come from `second`, or are zero without one.
template <class T, class From>
void pair_up(const From* first, [[maybe_unused]] const From* second, int64_t count, Word* words) {
  if constexpr (kPerWord<T> == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) words[i] = std::bit_cast<Word>(first[i]);
  } else {
    const Word kept = second != nullptr ? 0xffffffff : 0xffff;
    const From* upper = second != nullptr ? second : first;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) words[i] = (bf16_bits(first[i]) | (bf16_bits(upper[i]) << 16)) & kept;
  }
}

constexpr int64_t kSquare = 8;

// Zips words, then pairs of them, and then halves of rows. With AVX2 each of these is one instruction.
inline void transpose_square(const char* from, int64_t from_bytes, char* to, int64_t to_bytes) {
  using Line = Word __attribute__((vector_size(kSquare * sizeof(Word))));
  Line a[kSquare];  // NOLINT(*-avoid-c-arrays): std::array drops a vector's attributes
  Line b[kSquare];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 8
  for (int64_t i = 0; i < kSquare; ++i) std::memcpy(&a[i], from + (i * from_bytes), sizeof(Line));
#pragma GCC unroll 4
  for (int64_t i = 0; i < kSquare; i += 2) {
    b[i] = __builtin_shufflevector(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    b[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kSquare; i += 2) {
    const int64_t upper = (i / 4 * 4) + (i / 2 % 2);
    a[i] = __builtin_shufflevector(b[upper], b[upper + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    a[i + 1] = __builtin_shufflevector(b[upper], b[upper + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kSquare / 2; ++i) {
    b[i] = __builtin_shufflevector(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    b[i + 4] = __builtin_shufflevector(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kSquare; ++i) std::memcpy(to + (i * to_bytes), &b[i], sizeof(Line));
}

// From [rows, columns] words to [columns, rows]. Strides are in words, and `rows` is a multiple of kSquare.
inline void transpose(const void* from, int64_t from_stride, int64_t rows, int64_t columns, void* to,
                      int64_t to_stride) {
  constexpr int64_t kBytes = sizeof(Word);
  const auto source = [=](int64_t row, int64_t column) {
    return static_cast<const char*>(from) + (((row * from_stride) + column) * kBytes);
  };
  const auto target = [=](int64_t row, int64_t column) {
    return static_cast<char*>(to) + (((column * to_stride) + row) * kBytes);
  };
  for (int64_t row = 0; row < rows; row += kSquare) {
    int64_t column = 0;
    for (; column + kSquare <= columns; column += kSquare)
      transpose_square(source(row, column), from_stride * kBytes, target(row, column), to_stride * kBytes);
    for (; column < columns; ++column) {
      for (int64_t i = row; i < row + kSquare; ++i) std::memcpy(target(i, column), source(i, column), kBytes);
    }
  }
}

}  // namespace core
