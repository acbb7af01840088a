#pragma once

#include "core/data/dataset.hpp"

namespace core {

// In pixels, which may be fractions.
struct Region {
  double left;
  double top;
  double width;
  double height;
};

// Writes [size, size, the image's channels], from 0 to 1. It is bilinear, and antialiased where it shrinks.
void resize(const Image& image, const Region& region, int64_t size, float* out);

}  // namespace core
