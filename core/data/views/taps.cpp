#include <algorithm>
#include <cmath>

#include "core/data/views/kernels.hpp"

namespace core {
namespace {

// Keys's kernel with a = -0.5, as Pillow has it.
float cubic_weight(float distance) {
  if (distance < 1) return (((1.5F * distance) - 2.5F) * distance * distance) + 1;
  return distance < 2 ? -0.5F * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

}  // namespace

void Taps::lay_out(double start, double span, int64_t size, bool mirrors, float gain, bool is_cubic) {
  const auto begin = static_cast<int64_t>(start);
  const auto end = static_cast<int64_t>(std::ceil(start + span));
  const double step = span / static_cast<double>(size);
  const double reach = std::max(1.0, step) * (is_cubic ? 2 : 1);
  count = std::min(end - begin, static_cast<int64_t>(std::ceil(2 * reach)));
  length = std::max(size, kMaxLanes);
  first.resize(static_cast<size_t>(length));
  weights.resize(static_cast<size_t>(count * length));

  for (int64_t i = 0; i < length; ++i) {
    const int64_t place = std::min(i, size - 1);
    const double centre = start + ((static_cast<double>(mirrors ? size - 1 - place : place) + 0.5) * step) - 0.5;
    first[i] = std::clamp(static_cast<int64_t>(centre - reach + 1), begin, end - count);
    const auto offset = static_cast<float>(static_cast<double>(first[i]) - centre);
    const auto weight = [&](int64_t tap) {
      const float distance = std::abs(offset + static_cast<float>(tap));
      return is_cubic ? cubic_weight(2 * distance / static_cast<float>(reach))
                      : std::max(0.0F, static_cast<float>(reach) - distance);
    };
    float sum = 0;
    for (int64_t tap = 0; tap < count; ++tap) sum += weight(tap);
    const float factor = gain / sum;
    for (int64_t tap = 0; tap < count; ++tap) weights[(tap * length) + i] = weight(tap) * factor;
  }
}

}  // namespace core
