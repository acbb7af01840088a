// Shrinking a whole image, which keeps its depth and its proportions.
#pragma once

#include "core/data/image.hpp"

namespace core {

// `shape` itself, if its shorter side is no longer than that.
ImageShape with_shorter_side(const ImageShape& shape, int64_t side);

// Bicubic and antialiased, as Pillow does it. `region` holds all of an image of the shape `whole`. The result lies in
// `buffer`.
Image resized(const ImageRegion& region, const ImageShape& whole, const ImageShape& to, Buffer& buffer);

}  // namespace core
