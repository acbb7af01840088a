#include "core/data/views/resize.hpp"

#include <algorithm>
#include <cmath>

#include "core/data/views/kernels.hpp"

namespace core {
namespace {

template <class T>
void resize_pixels(const Image& image, const Taps& rows, const Taps& columns, const ImageShape& to, T* out) {
  const int64_t stride = image.shape.width * to.channels;
  std::vector<float> mixed(static_cast<size_t>(stride));
  for (int64_t y = 0; y < to.height; ++y) {
    std::ranges::fill(mixed, 0.0F);
    for (int64_t tap = 0; tap < rows.count; ++tap) {
      const T* const row = static_cast<const T*>(image.pixels) + ((rows.first[y] + tap) * stride);
      const float weight = rows.weights[(tap * rows.length) + y];
      for (int64_t i = 0; i < stride; ++i) mixed[i] += weight * static_cast<float>(row[i]);
    }
    for (int64_t x = 0; x < to.width; ++x) {
      for (int64_t channel = 0; channel < to.channels; ++channel) {
        const float* const values = &mixed[(columns.first[x] * to.channels) + channel];
        float sum = 0;
        for (int64_t tap = 0; tap < columns.count; ++tap)
          sum += columns.weights[(tap * columns.length) + x] * values[tap * to.channels];
        *out++ = static_cast<T>(std::is_integral_v<T> ? std::clamp(sum + 0.5F, 0.0F, white_of(to.depth)) : sum);
      }
    }
  }
}

}  // namespace

ImageShape with_shorter_side(const ImageShape& shape, int64_t side) {
  const int64_t shorter = std::min(shape.height, shape.width);
  if (shorter <= side) return shape;
  const auto scaled = [&](int64_t length) { return ((length * side) + (shorter / 2)) / shorter; };
  return {scaled(shape.height), scaled(shape.width), shape.channels, shape.depth};
}

Image resized(const ImageRegion& region, const ImageShape& whole, const ImageShape& to, Buffer& buffer) {
  const auto shrunk = [&](int64_t length) { return static_cast<double>(length) / static_cast<double>(region.shrink); };
  Taps rows;
  Taps columns;
  rows.lay_out(shrunk(-region.top), shrunk(whole.height), to.height, false, 1, true);
  columns.lay_out(shrunk(-region.left), shrunk(whole.width), to.width, false, 1, true);
  return with_type_of(to.depth, [&]<class T>(T) {
    T* const pixels = buffer.hold<T>(to.values());
    resize_pixels(region.image, rows, columns, to, pixels);
    return Image{pixels, to};
  });
}

}  // namespace core
