#include "core/data/codecs/stretch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

// From one channel's values to one channel of levels.
struct StretchCurve {
  StretchCurve(const ValueRange& range, bool clips, std::optional<double> softening)
      : black(range.low),
        gain(range.high > range.low ? 1 / (range.high - range.low) : 0),
        least(clips ? 0 : -kLeastUnusable),
        most(clips ? 1 : kLeastUnusable),
        steepness(softening ? 1 / *softening : 0),
        asinh_gain(softening ? 1 / std::asinh(steepness) : 0) {}

  double linear(double value) const { return std::clamp((value - black) * gain, least, most); }

  // The logarithm is quicker than std::asinh, and in doubles it is exact enough for a float.
  double bent(double value) const {
    const double x = linear(value) * steepness;
    return std::copysign(std::log(std::abs(x) + std::sqrt((x * x) + 1)), x) * asinh_gain;
  }

  double black;
  double gain;
  double least;
  double most;
  double steepness;
  double asinh_gain;
};

// One for each channel of the result.
std::vector<ValueRange> ranges_to_stretch(Measurements values, const PixelRules& rules,
                                          const std::vector<ValueRange>& windows) {
  const ImageShape shape = values.image.shape;
  ValueRange range = rules.range && shape.depth != Depth::kU8 ? *rules.range : ValueRange{0, white_of(shape.depth)};
  std::vector<ValueRange> ranges;
  if (rules.clips_per_band) values.channels = 1;
  for (; values.first_channel < shape.channels; ++values.first_channel) {
    if (rules.percentiles && (rules.clips_per_band || ranges.empty())) range = values_at(values, *rules.percentiles);
    if (windows.empty()) ranges.push_back(range);
    ranges.insert(ranges.end(), windows.begin(), windows.end());
  }
  return ranges;
}

}  // namespace

ImageShape shape_under(const PixelRules& rules, ImageShape shape) {
  if (!rules.bands.empty()) {
    if (const int64_t highest = std::ranges::max(rules.bands); highest >= shape.channels) {
      throw BadImage(fmt::format("has {}, and data.bands asks for band {} (they are numbered from 1)",
                                 counted(shape.channels, "band"), highest + 1));
    }
    shape.channels = std::ssize(rules.bands);
  }
  shape.channels *= std::max<int64_t>(1, std::ssize(rules.windows));
  if (rules.stretches() || (rules.range && shape.depth != Depth::kU8)) shape.depth = Depth::kF32;
  return shape;
}

Image stretch(const Measurements& values, const PixelRules& rules, const std::vector<ValueRange>& windows,
              Buffer& buffer) {
  const ImageShape from = values.image.shape;
  const std::vector<ValueRange> ranges = ranges_to_stretch(values, rules, windows);
  const ImageShape to{from.height, from.width, std::ssize(ranges), Depth::kF32};
  auto* const levels = buffer.hold<float>(to.values());
  for (int64_t channel = 0; channel < to.channels; ++channel) {
    const StretchCurve curve(ranges[channel], rules.percentiles || !windows.empty(), rules.asinh);
    with_type_of(from.depth, [&]<class T>(T) {
      const T* const band = static_cast<const T*>(values.image.pixels) + (channel * from.channels / to.channels);
      for (int64_t i = 0; i < to.height * to.width; ++i) {
        const double value = band[i * from.channels];
        levels[(i * to.channels) + channel] = static_cast<float>(rules.asinh ? curve.bent(value) : curve.linear(value));
      }
    });
  }
  return {levels, to};
}

}  // namespace core
