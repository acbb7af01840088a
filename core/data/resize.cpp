#include "core/data/resize.hpp"

#include <algorithm>
#include <cmath>

namespace core {
namespace {

// For each output pixel along one axis, `count` source pixels and their weights.
struct Taps {
  int64_t count = 0;
  std::vector<int64_t> first;
  std::vector<float> weights;  // [size, count]

  void lay_out(double start, double length, int64_t extent, int64_t size) {
    const double step = length / static_cast<double>(size);
    const double reach = std::max(1.0, step);
    count = std::min(extent, static_cast<int64_t>(std::ceil(2 * reach)));
    first.resize(static_cast<size_t>(size));
    weights.resize(static_cast<size_t>(size * count));
    for (int64_t i = 0; i < size; ++i) {
      const double centre = start + ((static_cast<double>(i) + 0.5) * step) - 0.5;
      first[i] = std::clamp(static_cast<int64_t>(centre - reach + 1), int64_t{0}, extent - count);
      float* row = &weights[i * count];
      float sum = 0;
      for (int64_t tap = 0; tap < count; ++tap) {
        sum += row[tap] =
            static_cast<float>(std::max(0.0, reach - std::abs(static_cast<double>(first[i] + tap) - centre)));
      }
      for (int64_t tap = 0; tap < count; ++tap) row[tap] /= sum;
    }
  }
};

}  // namespace

void resize(const Image& image, const Region& region, int64_t size, float* out) {
  thread_local Taps rows;
  thread_local Taps columns;
  thread_local std::vector<float> line;
  const auto [height, width, channels] = image.shape;
  rows.lay_out(region.top, region.height, height, size);
  columns.lay_out(region.left, region.width, width, size);
  const int64_t from = columns.first.front() * channels;
  const int64_t to = (columns.first.back() + columns.count) * channels;
  line.resize(static_cast<size_t>(width * channels));
  float* const mixed = line.data();
  const int64_t taps = columns.count;
  const int64_t* const first = columns.first.data();
  const float* const weights = columns.weights.data();

  for (int64_t y = 0; y < size; ++y) {
    std::fill(mixed + from, mixed + to, 0.0F);
    for (int64_t tap = 0; tap < rows.count; ++tap) {
      const uint8_t* source = image.pixels + ((rows.first[y] + tap) * width * channels);
      const float weight = rows.weights[(y * rows.count) + tap] / 255;
      for (int64_t i = from; i < to; ++i) mixed[i] += weight * static_cast<float>(source[i]);
    }
    if (taps == 2 && channels == 1) {  // small grey images, where the loops below would be most of the work
      for (int64_t x = 0; x < size; ++x)
        *out++ = (weights[2 * x] * mixed[first[x]]) + (weights[(2 * x) + 1] * mixed[first[x] + 1]);
      continue;
    }
    for (int64_t x = 0; x < size; ++x) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        float sum = 0;
        for (int64_t tap = 0; tap < taps; ++tap)
          sum += weights[(x * taps) + tap] * mixed[((first[x] + tap) * channels) + channel];
        *out++ = sum;
      }
    }
  }
}

}  // namespace core
