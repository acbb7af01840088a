// One image of a tensor as an <img> that holds its own PNG.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cmath>

#include <sslrun/hook.hpp>

inline std::string big_endian(uint64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

inline std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

// Each of the `rows` starts with the byte that names its filter.
inline std::string png(const std::vector<uint8_t>& rows, uint64_t width, uint64_t height, bool colour) {
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, rows.data(), rows.size()) != Z_OK) {
    throw sslrun::Error("zlib could not compress a picture");
  }
  packed.resize(size);
  const std::string header = big_endian(width) + big_endian(height) + std::string{8, colour ? '\2' : '\0', 0, 0, 0};
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + png_chunk("IDAT", packed) + png_chunk("IEND", "");
}

inline std::string base64(const std::string& bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - start);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= uint32_t{static_cast<uint8_t>(bytes[start + i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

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
  std::vector<uint8_t> rows;
  for (int64_t y = 0; y < height; ++y) {
    rows.push_back(0);
    for (int64_t i = 0; i < width * channels; ++i) rows.push_back(pixel(i % channels, y * block, i / channels * block));
  }
  return "<img " + attributes + R"( src="data:image/png;base64,)" + base64(png(rows, width, height, channels == 3)) +
         "\">";
}
