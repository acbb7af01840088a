// The innermost loop of every matrix product: a few of its rows, summed in registers.
// It multiplies words of 32 bits. A word is one float, or two bf16 or int16 whose two products are both added.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/engine/cpu/cpu.hpp"
#include "core/engine/cpu/lookahead.hpp"

namespace core {

using Word = uint32_t;

constexpr int64_t kTileRows = 6;
constexpr int64_t kMostTileColumns = 64;
constexpr int64_t kLineWords = 16;  // in a cache line

template <class T>
constexpr int64_t kPerWord = sizeof(Word) / sizeof(T);

// A stretch of the sum: where it starts in a and b, in words, and how many terms it has.
struct Run {
  int64_t a;
  int64_t b;
  int64_t length;
};

// A run that goes on where the last one ends, in both operands, lengthens that one.
inline void append(std::vector<Run>& runs, const Run& run, int64_t a_step, int64_t b_step) {
  Run* last = runs.empty() ? nullptr : &runs.back();
  if (last != nullptr && run.a == last->a + (last->length * a_step) && run.b == last->b + (last->length * b_step)) {
    last->length += run.length;
  } else {
    runs.push_back(run);
  }
}

struct Addend {
  const float* data = nullptr;  // null for none; it may be c
  int64_t row = 0;
};

// c[row][column] is the addend, plus for each run and each k below its length:
//   a[run.a + row * a_row + k * a_step] * b[run.b + k * columns + column]
struct Tile {
  int64_t rows;  // from 1 to kTileRows
  std::span<const Run> runs;
  const void* a;
  int64_t a_row;
  int64_t a_step;
  const void* b;
  void* c;
  int64_t c_row;  // in c's own elements
  Addend addend{};
};

struct Multiplier {
  int64_t columns;
  int64_t per_word;            // terms of the sum
  void (*store)(const Tile&);  // for a c that holds T
  void (*store_floats)(const Tile&);
  bool is_int16 = false;  // then a and b must be quantized first

  // From the start of a packed operand's room to its words.
  int64_t scale_words() const { return is_int16 ? kLineWords : 0; }
};

// The one with the most columns that divide `width`, a multiple of 32. For int16 they are always 16. It needs
// has_tiles<T>.
template <class T>
Multiplier multiplier(const Cpu& cpu, int64_t width);

constexpr int64_t kTilesPerLine = 3;

// Tiles for a left-hand side that is packed the other way round: each term has a line of `a`, a word for each of the
// kLineWords rows of c. With `adds`, the product is added to what c holds.
inline void multiply_lines(const Multiplier& tiles, std::span<const Run> runs, const Word* a, const Word* b, float* c,
                           int64_t c_row, bool adds, Lookahead& ahead) {
  for (const auto& [first, rows] : {std::pair(0, 6), {6, 5}, {11, 5}}) {
    float* part = c + (first * c_row);
    ahead.fetch();
    tiles.store_floats({rows, runs, a + first, 1, kLineWords, b, part, c_row, {adds ? part : nullptr, c_row}});
  }
}

}  // namespace core
