// Percentiles of an image's values, interpolated as numpy.nanpercentile does.
#pragma once

#include "core/data/image.hpp"

namespace core {

// Some channels of an image. A value is left out where `marked`, which is the image before any pixels without data were
// filled, has `mark` or a float that check_floats refuses. That may have a further channel.
struct Measurements {
  Image image;
  Image marked;
  std::optional<double> mark;
  int64_t first_channel;
  int64_t channels;
};

// The values at two percentiles, from 0 to 100. Both are 0 if there are no values.
ValueRange values_at(const Measurements& values, const ValueRange& percentiles);

}  // namespace core
