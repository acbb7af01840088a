// What the rules for pixels do to a decoded image. Each result lies in `buffer`, which must not hold the input.
#pragma once

#include <span>

#include "core/data/image.hpp"

namespace core {

// From here on, a float is no measurement but a mark for a missing one. Its square would be infinite.
constexpr float kLeastUnusable = 1e20F;

// The nearest float that is not infinite.
float nearest_float(double value);

// Throws BadImage for a float that is NaN, infinite or unusably large.
void check_floats(const Image& image);

// Whether some value is `mark`, or is a float that check_floats refuses.
bool has_marks(const Image& image, std::optional<double> mark);

// Those values become `fill`, or the nearest that the image's depth has.
Image fill_marks(const Image& image, std::optional<double> mark, double fill, Buffer& buffer);

// These take the last channel as alpha, and the two edits leave it out.
bool is_opaque(const Image& image);
Image lay_over_white(const Image& image, bool is_premultiplied, Buffer& buffer);
Image drop_alpha(const Image& image, Buffer& buffer);

// The pixels in `box`, with the channels `bands` in that order, or with all if there are none.
Image cut_out(const Image& image, const Box& box, std::span<const int64_t> bands, Buffer& buffer);

// Floats, in which the range's ends are 0 and 1. What lies beyond them is not clamped.
Image map_range(const Image& image, const ValueRange& range, Buffer& buffer);

}  // namespace core
