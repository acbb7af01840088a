// One image of a tensor as an <img> that holds its own PNG.
#pragma once

#include <algorithm>
#include <cmath>

#include <sslrun/hook.hpp>

#include "png.hpp"

// The values that are shown as black and as white.
struct Levels {
  float black = 0;
  float white = 1;
};

// Normalised images have no fixed range.
inline Levels levels_of(const sslrun::Tensor& tensor) {
  const auto [least, most] = std::ranges::minmax(tensor.floats());
  return {least, most};
}

// The tensor's last dimensions are [channels, height, width], and the image starts at element `offset`. A large one is
// shrunk by averaging square blocks, to keep the page and the checkpoints small.
inline std::string picture(const sslrun::Tensor& tensor, int64_t offset, Levels levels, const std::string& attributes) {
  constexpr int64_t kMaxSide = 64;
  const std::span<const int64_t> shape = tensor.shape().last(3);
  const std::span<const int64_t> strides = tensor.strides().last(3);
  const int64_t channels = shape[0] >= 3 ? 3 : 1;
  const int64_t block = (std::min(shape[1], shape[2]) + kMaxSide - 1) / kMaxSide;
  const auto pixel = [&](int64_t channel, int64_t top, int64_t left) {
    const float* corner = tensor.floats().data() + offset + channel * strides[0] + top * strides[1] + left * strides[2];
    float sum = 0;
    for (int64_t i = 0; i < block * block; ++i) sum += corner[i / block * strides[1] + i % block * strides[2]];
    const float share = (sum / static_cast<float>(block * block) - levels.black) / (levels.white - levels.black);
    return static_cast<uint8_t>(share > 0 ? std::lround(255 * std::min(share, 1.0F)) : 0);  // NaN is black
  };

  const int64_t height = shape[1] / block;
  const int64_t width = shape[2] / block;
  std::vector<uint8_t> pixels;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < width * channels; ++i)
      pixels.push_back(pixel(i % channels, y * block, i / channels * block));
  }
  const std::string url =
      png_url(pixels, static_cast<int>(width), static_cast<int>(height), static_cast<int>(channels));
  return "<img " + attributes + " src=\"" + url + "\">";
}
