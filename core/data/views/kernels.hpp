// The passes over a view's pixels. Each uses the widest vectors that the CPU has, and has a plain twin in
// tests/data/reference.cpp.
#pragma once

#include <span>

#include "core/data/views/params.hpp"

namespace core {

// The most floats that a kernel holds in one vector.
constexpr int64_t kMaxLanes = 16;

// A square of floats from 0 to 1, as [channels, size, size]. After each plane is room for kernels to overrun into.
struct PlanarImage {
  float* values;
  int64_t size;
  int64_t channels;

  // The odd vector at the end also keeps the planes of a 224-pixel view out of the same cache sets.
  static int64_t pitch_for(int64_t size) {
    const int64_t side = std::max(size, kMaxLanes);
    return ((side * side / kMaxLanes) + 2) * kMaxLanes;
  }

  int64_t area() const { return size * size; }
  float* plane(int64_t channel) const { return values + (channel * pitch_for(size)); }
};

// How each output pixel along one axis is mixed from `count` neighbouring source pixels.
struct Taps {
  int64_t count = 0;
  int64_t length = 0;          // the output's size, but at least kMaxLanes
  std::vector<int64_t> first;  // [length]
  std::vector<float> weights;  // [count, length]

  // Bilinear or bicubic, and antialiased where it shrinks, from the `span` source pixels at `start`. The weights add up
  // to `gain`.
  void lay_out(double start, double span, int64_t size, bool mirrors, float gain, bool is_cubic);
};

void resample(const Image& image, const Taps& rows, const Taps& columns, const PlanarImage& to);

// `weights` go from the centre outwards, and are at most as many as the image is wide. The edges are reflected.
void blur(const PlanarImage& from, std::span<const float> weights, const PlanarImage& to);

// Counter-clockwise about the centre, and bilinear. What comes from outside is zero.
void rotate(const PlanarImage& from, float cosine, float sine, const PlanarImage& to);

// An edit that takes each pixel by itself: one of the kinds from kBrightness to kSolarize.
struct ColourOp {
  Edit::Kind kind;
  float amount;
  float centre = 0;  // for contrast: the mean grey before it
};

// Applies them all in one pass, and gives the mean grey after it. Saturation and hue need 3 channels.
float recolour(const PlanarImage& image, std::span<const ColourOp> ops, bool clips);

// Gaussian, and decided by the key.
void add_noise(const PlanarImage& image, float sigma, uint32_t key, bool clips);

// Both write [size, size, channels], from an image with those channels or with one.
void write_floats(const PlanarImage& image, std::span<const float> gains, std::span<const float> offsets, float* out);
void write_bytes(const PlanarImage& image, int64_t channels, uint8_t* out);

}  // namespace core
