// From measurements to levels between black and white: data.clip, data.window and data.asinh.
#pragma once

#include "core/data/codecs/percentiles.hpp"

namespace core {

// What an image of this shape, with any alpha that it keeps, becomes under the rules. Throws BadImage if it lacks one
// of their bands.
ImageShape shape_under(const PixelRules& rules, ImageShape shape);

// Floats, with one channel for each window of each band, the windows side by side. `values` has all channels, and
// `windows` are those of the rules or the file's own. The result lies in `buffer`, which must not hold the input.
Image stretch(const Measurements& values, const PixelRules& rules, const std::vector<ValueRange>& windows,
              Buffer& buffer);

}  // namespace core
