// Products of float matrices in 16-bit integers, of which AVX2 multiplies twice as many at once as it does floats.
//
// A row of the left-hand side, or a column of the right, is divided by a scale and rounded. The scale brings its
// Euclidean length to a fixed size, so by Cauchy and Schwarz no sum of products overflows 32 bits, and one large value
// costs the others little. Rounding a row of n values changes it by about sqrt(n) * 1e-5 of its length.
//
// A word holds two terms of the sum. A scale is a float, and stands one term before the first word, where a tile finds
// it. A length below 1e-16 counts as that, and one above 1e19, or a NaN, gives results that are not finite.
#pragma once

#include "core/engine/cpu/tiles.hpp"

namespace core {

constexpr int64_t kInt16Columns = 16;  // of a tile

// The room that `count` floats take, with a line in front for their scales.
constexpr int64_t quantized_words(int64_t count) { return kLineWords + (count / 2); }

// The same for [depth, 16] floats.
constexpr int64_t quantized_panel_words(int64_t depth) { return quantized_words((depth + (depth % 2)) * kLineWords); }

// From [depth, 16] floats, with a scale for each column. The words start a line after `room`, which may be `panel`.
void quantize_panel(const Word* panel, int64_t depth, Word* room);

// With a scale for each row. Row r's words start a line after room + r * room_stride. `columns` is a multiple of 16.
void quantize_rows(const float* first, int64_t stride, int64_t rows, int64_t columns, Word* room, int64_t room_stride);

// With one scale for all, under which a sum may take any `taps` of the pixels. `channels` is a multiple of 16.
void quantize_pixels(const float* first, int64_t pixels, int64_t channels, int64_t taps, Word* room);

// A tile whose a and b are such words, and whose c holds floats.
void multiply_int16(const Tile& tile);

}  // namespace core
