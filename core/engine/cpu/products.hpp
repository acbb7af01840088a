// Matrix products on one thread, made of tiles. T is float or Bf16. Only kernels include this.
#pragma once

#include "core/engine/cpu/int16.hpp"
#include "core/engine/cpu/packing.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {

// Row-major, and not owned.
template <class T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;

  T* row(int64_t index) const { return data + (index * stride); }

  // These two stop at the matrix's end.
  Matrix some_rows(int64_t first, int64_t count) const {
    return {row(first), std::min(count, rows - first), columns, stride};
  }
  Matrix some_columns(int64_t first, int64_t count) const {
    return {data + first, rows, std::min(count, columns - first), stride};
  }

  Matrix<const T> read_only() const { return {data, rows, columns, stride}; }
  void want(Lookahead& ahead) const { ahead.add(data, rows, columns, stride); }
};

template <class T>
Matrix<T> dense(T* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, columns};
}

template <class T>
void add_rows(const Matrix<const T>& matrix, float* sums) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const T* values = matrix.row(row);
#pragma omp simd
    for (int64_t i = 0; i < matrix.columns; ++i) sums[i] += widened(values[i]);
  }
}

// As [words of rows, columns]. The matrix's columns are a multiple of 16.
template <class T, class From>
void pack_rows(const Matrix<const From>& matrix, Word* words) {
  for (int64_t row = 0; row < matrix.rows; row += kPerWord<T>) {
    const From* first = matrix.row(row);
    for (int64_t i = 0; i < matrix.columns; i += kLineWords, words += kLineWords)
      pair_up<T>(first + i, row + 1 < matrix.rows ? first + matrix.stride + i : nullptr, kLineWords, words);
  }
}

// The right-hand side of a product, [depth, width], as panels of a tile's columns. `width` is a multiple of 32.
template <class T>
class Panels {
 public:
  Panels(const Cpu& cpu, int64_t depth, int64_t width)
      : tiles_(multiplier<T>(cpu, width)),
        words_(divide_up(depth, kPerWord<T>)),
        width_(width),
        packed_(aligned<Word>(count() * panel_words())) {}

  int64_t count() const { return width_ / tiles_.columns; }

  template <class From>
  void fill(int64_t panel, const Matrix<const From>& matrix) {
    pack_rows<T>(matrix.some_columns(panel * tiles_.columns, tiles_.columns), start_of(panel));
    quantize_if_int16(panel);
  }

  // From [width, depth], where the depth is a multiple of 32. Rows that it lacks count as zeros.
  template <class From>
  void fill_transposed(int64_t panel, const Matrix<const From>& matrix) {
    constexpr int64_t kLength = kLineWords * kPerWord<T>;
    std::array<T, kSquare * kLength> strip;  // NOLINT(*-member-init)
    for (int64_t column = 0; column < tiles_.columns; column += kSquare) {
      const int64_t first = (panel * tiles_.columns) + column;
      const int64_t rows = std::min(kSquare, matrix.rows - first);
      if (rows < kSquare) strip.fill({});
      for (int64_t word = 0; word < words_; word += kLineWords) {
        for (int64_t i = 0; i < rows; ++i)
          convert(matrix.row(first + i) + (word * kPerWord<T>), kLength, &strip[i * kLength]);
        transpose(strip.data(), kLineWords, kSquare, kLineWords, start_of(panel) + (word * tiles_.columns) + column,
                  tiles_.columns);
      }
    }
    quantize_if_int16(panel);
  }

  // Writes some panels' columns of c = a * this + bias. `a` has at most kBlockRows rows of whole lines, c holds T or
  // floats, and `bias` may be null.
  template <class To>
  void multiply(const Portion& panels, const Matrix<const T>& a, const Matrix<To>& c, const float* bias,
                Lookahead& ahead) const {
    if constexpr (std::is_same_v<T, float>) {
      if (tiles_.is_int16) return multiply_quantized(panels, a, c, bias, ahead);
    }
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) multiply_panel(panel, a, c, bias, ahead);
  }

  static constexpr int64_t kBlockRows = 96;

 private:
  // A long sum is made in stretches, so that each stretch of a panel stays in the cache for all the tiles.
  static constexpr int64_t kStretchWords = 768;

  template <class To>
  void multiply_panel(int64_t panel, const Matrix<const T>& a, const Matrix<To>& c, const float* bias,
                      Lookahead& ahead) const {
    const int64_t column = panel * tiles_.columns;
    const int64_t groups = divide_up(a.rows, kTileRows);
    alignas(64) std::array<float, kBlockRows * kMostTileColumns> partial;  // NOLINT(*-member-init)
    for (int64_t word = 0; word < words_; word += kStretchWords) {
      const Run run{word, word * tiles_.columns, std::min(kStretchWords, words_ - word)};
      for (int64_t group = 0; group < groups; ++group) {
        const auto [first, rows] = portion_of(group, groups, a.rows);
        float* so_far = &partial[first * tiles_.columns];
        Tile tile{rows, {&run, 1}, a.row(first), a.stride / kPerWord<T>, 1, start_of(panel), so_far, tiles_.columns};
        if (word > 0) tile.addend = {so_far, tiles_.columns};
        if (word == 0 && bias != nullptr) tile.addend = {bias + column, 0};
        ahead.fetch();
        const bool is_last = word + kStretchWords >= words_;
        if (is_last) std::tie(tile.c, tile.c_row) = std::pair(c.row(first) + column, c.stride);
        (is_last && std::is_same_v<To, T> ? tiles_.store : tiles_.store_floats)(tile);
      }
    }
  }

  // Each stretch has its own scales, so a long sum is as accurate as a short one.
  void multiply_quantized(const Portion& panels, const Matrix<const float>& a, const Matrix<float>& c,
                          const float* bias, Lookahead& ahead) const {
    const int64_t groups = divide_up(a.rows, kTileRows);
    alignas(64) std::array<Word, kBlockRows * quantized_words(kStretchWords)> room;  // NOLINT(*-member-init)
    for (int64_t term = 0; term < words_; term += kStretchWords) {
      const Matrix<const float> stretch = a.some_columns(term, kStretchWords);
      const int64_t stride = quantized_words(stretch.columns);
      quantize_rows(stretch.data, a.stride, a.rows, stretch.columns, room.data(), stride);
      const Run run{0, 0, divide_up(std::min(kStretchWords, words_ - term), 2)};
      for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
        const Word* b = start_of(panel) + (term * kInt16Columns) + kLineWords;
        for (int64_t group = 0; group < groups; ++group) {
          const auto [first, rows] = portion_of(group, groups, a.rows);
          float* sums = c.row(first) + (panel * kInt16Columns);
          Tile tile{rows, {&run, 1}, &room[(first * stride) + kLineWords], stride, 1, b, sums, c.stride};
          if (term > 0) tile.addend = {sums, c.stride};
          if (term == 0 && bias != nullptr) tile.addend = {bias + (panel * kInt16Columns), 0};
          ahead.fetch();
          tiles_.store(tile);
        }
      }
    }
  }

  void quantize_if_int16(int64_t panel) {
    for (int64_t term = 0; tiles_.is_int16 && term < words_; term += kStretchWords) {
      Word* stretch = start_of(panel) + (term * kInt16Columns);
      quantize_panel(stretch, std::min(kStretchWords, words_ - term), stretch);
    }
  }

  // The line to spare is for the scales of a stretch of one term.
  int64_t panel_words() const { return (words_ * tiles_.columns) + kLineWords; }
  Word* start_of(int64_t panel) const { return packed_.get() + (panel * panel_words()); }

  Multiplier tiles_;
  int64_t words_;
  int64_t width_;
  Aligned<Word> packed_;
};

// c = a' * b, for a and b with the same rows, of which there are at most `depth`. The columns of a are a multiple of
// 16, and those of b, `width`, a multiple of 32.
template <class T>
class TransposedProduct {
 public:
  TransposedProduct(const Cpu& cpu, int64_t depth, int64_t width)
      : tiles_(multiplier<T>(cpu, width)),
        a_(aligned<Word>((divide_up(depth, kPerWord<T>) + 1) * kLineWords)),
        b_(aligned<Word>((divide_up(depth, kPerWord<T>) + 1) * width)) {}

  int64_t tiles_for(const Matrix<float>& c) const {
    return c.rows / kLineWords * kTilesPerLine * (c.columns / tiles_.columns);
  }

  // With `adds`, the product is added to what c holds.
  void compute(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<float>& c, bool adds,
               Lookahead& ahead) {
    if (tiles_.is_int16) return compute_quantized(a, b, c, adds, ahead);
    const Run run{0, 0, divide_up(a.rows, kPerWord<T>)};
    for (int64_t column = 0; column < b.columns; column += tiles_.columns)
      pack_rows<T>(b.some_columns(column, tiles_.columns), b_.get() + (column * run.length));
    for (int64_t row = 0; row < a.columns; row += kLineWords) {
      pack_rows<T>(a.some_columns(row, kLineWords), a_.get());
      for (int64_t column = 0; column < b.columns; column += tiles_.columns) {
        multiply_lines(tiles_, {&run, 1}, a_.get(), b_.get() + (column * run.length), c.row(row) + column, c.stride,
                       adds, ahead);
      }
    }
  }

 private:
  void compute_quantized(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<float>& c, bool adds,
                         Lookahead& ahead) {
    const Run run{0, 0, divide_up(a.rows, 2)};
    const auto panel_at = [&](int64_t column) {
      return b_.get() + (column / kInt16Columns * quantized_panel_words(a.rows));
    };
    const auto quantize = [&](const Matrix<const T>& matrix, int64_t column, Word* room) {
      pack_rows<T>(matrix.some_columns(column, kInt16Columns), a_.get());
      quantize_panel(a_.get(), a.rows, room);
    };
    for (int64_t column = 0; column < b.columns; column += kInt16Columns) quantize(b, column, panel_at(column));
    for (int64_t row = 0; row < a.columns; row += kLineWords) {
      quantize(a, row, a_.get());
      for (int64_t column = 0; column < b.columns; column += kInt16Columns) {
        multiply_lines(tiles_, {&run, 1}, a_.get() + kLineWords, panel_at(column) + kLineWords, c.row(row) + column,
                       c.stride, adds, ahead);
      }
    }
  }

  Multiplier tiles_;
  Aligned<Word> a_;
  Aligned<Word> b_;
};

}  // namespace core
