// How tokens are told where their patches lie.
#pragma once

#include "core/engine/base/tensor.hpp"

namespace core {

enum class Resampling { kBilinear, kBicubic, kBicubicAntialiased };

// [rows, columns, ...] to another grid, as torch.nn.functional.interpolate would take it. Any axes before those are
// kept. `grid` has one axis after the columns.
Tensor resized_grid(const Tensor& grid, int64_t rows, int64_t columns, Resampling resampling);

// [1, 1 + side * side, width] in float32: zeros for the class token, and then sines and cosines of each patch's
// column and row.
Tensor wave_positions(int64_t side, int64_t width, at::Device device);

// Such a table for another grid, resampled bicubically.
Tensor resized_positions(const Tensor& positions, int64_t rows, int64_t columns, bool antialias);

// [1, prefix + rows * columns, head_size / 2]: DINOv3's angles. Those of the first `prefix` tokens are zero.
Tensor rope_angles(int64_t prefix, int64_t rows, int64_t columns, int64_t head_size, at::Device device);

// Turns the queries and keys of [images, tokens, 3 * width]. Each channel of a head's first half is paired with its
// like in the second.
Tensor rotated(const Tensor& qkv, const Tensor& angles, int64_t heads);

}  // namespace core
