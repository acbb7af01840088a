#include "core/engine/nn/positions.hpp"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <numbers>

#include "core/config/trunks/vit.hpp"

namespace core {
namespace {

// Resampling is linear, so that of an identity is its matrix. A product's gradient repeats exactly on a GPU, and that
// of the resampling itself does not.
Tensor resampling_matrix(int64_t from, int64_t to, Resampling resampling, const at::TensorOptions& options) {
  const Tensor identity = at::eye(from, options.dtype(at::kFloat)).view({1, 1, from, from});
  if (resampling == Resampling::kBilinear) return at::upsample_bilinear2d(identity, {to, from}, false)[0][0];
  if (resampling == Resampling::kBicubic) return at::upsample_bicubic2d(identity, {to, from}, false)[0][0];
  return at::_upsample_bicubic2d_aa(identity, {to, from}, false)[0][0];
}

}  // namespace

Tensor resized_grid(const Tensor& grid, int64_t rows, int64_t columns, Resampling resampling) {
  if (grid.size(-3) == rows && grid.size(-2) == columns) return grid;
  const Tensor down = resampling_matrix(grid.size(-3), rows, resampling, grid.options());
  const Tensor across = resampling_matrix(grid.size(-2), columns, resampling, grid.options());
  return across.matmul(down.matmul(grid.to(at::kFloat).flatten(-2)).unflatten(-1, {grid.size(-2), -1}));
}

Tensor wave_positions(int64_t side, int64_t width, at::Device device) {
  const at::TensorOptions floats(device);
  const int64_t waves = (width + 3) / 4;
  const Tensor rates =
      (at::arange(waves, floats.dtype(at::kFloat)) * (-std::log(10000.0) / static_cast<double>(waves))).exp();
  const Tensor angles = at::arange(side, floats.dtype(at::kFloat)).outer(rates);
  const Tensor along = at::cat({angles.sin(), angles.cos()}, 1);  // [side, width / 2]
  const Tensor grid = at::cat({along.repeat({side, 1}), along.repeat_interleave(side, 0)}, 1).narrow(1, 0, width);
  return at::cat({at::zeros({1, width}, floats), grid}).unsqueeze(0);
}

Tensor resized_positions(const Tensor& positions, int64_t rows, int64_t columns, bool antialias) {
  const auto side = static_cast<int64_t>(std::llround(std::sqrt(positions.size(1) - 1)));
  if (side == rows && side == columns) return positions;
  const Tensor grid = resized_grid(positions.slice(1, 1).reshape({side, side, -1}), rows, columns,
                                   antialias ? Resampling::kBicubicAntialiased : Resampling::kBicubic);
  return at::cat({positions.slice(1, 0, 1), grid.reshape({1, rows * columns, -1})}, 1);
}

Tensor rope_angles(int64_t prefix, int64_t rows, int64_t columns, int64_t head_size, at::Device device) {
  const at::TensorOptions floats = at::TensorOptions(device).dtype(at::kFloat);
  const int64_t waves = head_size / 4;
  const Tensor rates =
      (at::arange(waves, floats) * (-std::log(kRopeBase) / static_cast<double>(waves))).exp() * (2 * std::numbers::pi);
  const auto along = [&](int64_t count) { return ((at::arange(count, floats) * 2 + 1) / count - 1).outer(rates); };
  const Tensor grid = at::cat({along(rows).repeat_interleave(columns, 0), along(columns).repeat({rows, 1})}, 1);
  return at::cat({at::zeros({prefix, 2 * waves}, floats), grid}).unsqueeze(0);
}

Tensor rotated(const Tensor& qkv, const Tensor& angles, int64_t heads) {
  const Tensor parts = qkv.unflatten(2, {3, heads, 2, -1});
  const Tensors halves = parts.narrow(2, 0, 2).unbind(4);  // each [images, tokens, 2, heads, size / 2]
  const Tensor cosines = angles.cos().unsqueeze(2).unsqueeze(2);
  const Tensor sines = angles.sin().unsqueeze(2).unsqueeze(2);
  const Tensor turned =
      at::stack({halves[0] * cosines - halves[1] * sines, halves[1] * cosines + halves[0] * sines}, 4);
  return at::cat({turned.to(qkv.scalar_type()), parts.narrow(2, 2, 1)}, 2).flatten(2);
}

}  // namespace core
