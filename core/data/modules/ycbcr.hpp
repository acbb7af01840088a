// The YCbCr of JPEG, in which all three channels use their full range.
#pragma once

#include <algorithm>
#include <cmath>

namespace core {

// In place, for one pixel whose values go from 0 to `white`.
template <class T>
void ycbcr_to_rgb(T* pixel, float white) {
  const auto luma = static_cast<float>(pixel[0]);
  const float blue = static_cast<float>(pixel[1]) - ((white + 1) / 2);
  const float red = static_cast<float>(pixel[2]) - ((white + 1) / 2);
  const auto level = [&](float value) { return static_cast<T>(std::clamp(std::floor(value + 0.5F), 0.0F, white)); };
  pixel[0] = level(luma + (1.402F * red));
  pixel[1] = level(luma - (0.344136F * blue) - (0.714136F * red));
  pixel[2] = level(luma + (1.772F * blue));
}

}  // namespace core
