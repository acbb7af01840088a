// The turns between pixels or filters and Winograd's 16 points, for all channels of one cell at a time.
#pragma once

#include <array>

#include "core/engine/cpu/tiles.hpp"

namespace core {

constexpr int64_t kPoints = 16;

// Where a turn reads: for each of a word's halves, the rows of channels of a square of pixels or taps, row by row.
template <class T, int kSide>
using Squares = std::array<std::array<const T*, size_t{kSide} * kSide>, 2>;

// Channel c of point p is the word at p * point + c / block * blocks + c % block.
struct PackedPoints {
  Word* words;
  int64_t point;
  int64_t block;
  int64_t blocks;
};

// Channels are a multiple of 16. `point` is the distance between points.
template <class T>
struct WinogradTransforms {
  void (*from_window)(const std::array<const T*, 16>& pixels, int64_t channels, T* points, int64_t point);
  void (*to_cell)(const float* points, int64_t point, int64_t channels, const std::array<T*, 4>& pixels);
  void (*from_filters)(const Squares<float, 3>& taps, int64_t channels, PackedPoints to);

  // For the weight's gradient. `taps` is [9, channels].
  void (*from_windows)(const Squares<T, 4>& pixels, int64_t channels, PackedPoints to);
  void (*from_cells)(const Squares<T, 2>& pixels, int64_t channels, PackedPoints to);
  void (*to_filter)(const float* points, int64_t point, int64_t channels, float* taps);
};

// It needs has_tiles<T>.
template <class T>
WinogradTransforms<T> transforms_for(Isa isa);

}  // namespace core
