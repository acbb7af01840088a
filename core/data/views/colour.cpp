// The kernels that take each pixel by itself. Highway compiles this file once for each instruction set.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/data/views/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/data/views/colour.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This one needs highway.h before it.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace core::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Words = hn::RebindToUnsigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;
using Vector = hn::Vec<Floats>;
using Kind = Edit::Kind;

constexpr Floats kFloats;
constexpr Words kWords;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
constexpr int64_t kLeastStreamedPixels = 1 << 12;

HWY_INLINE Vector all(float value) { return hn::Set(kFloats, value); }

struct Range {
  Vector low;
  Vector high;

  HWY_INLINE Vector clip(Vector value) const { return hn::Min(hn::Max(value, low), high); }
};

HWY_INLINE Range range_for(bool clips) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return {all(clips ? 0 : -kLargest), all(clips ? 1 : kLargest)};
}

HWY_INLINE Vector grey_of(const Vector (&pixel)[1]) { return pixel[0]; }

HWY_INLINE Vector grey_of(const Vector (&pixel)[3]) {
  return hn::MulAdd(pixel[0], all(0.299F), hn::MulAdd(pixel[1], all(0.587F), hn::Mul(pixel[2], all(0.114F))));
}

// The largest and the smallest channel keep their values, so there is no need to go to HSV and back. Hues are in
// sixths of the circle, and a channel is at its largest within one sixth of its own hue and at its smallest beyond two.
HWY_INLINE void turn_hue(Vector (&pixel)[3], float turn) {
  const Vector red = pixel[0];
  const Vector green = pixel[1];
  const Vector blue = pixel[2];
  const Vector most = hn::Max(red, hn::Max(green, blue));
  const Vector least = hn::Min(red, hn::Min(green, blue));
  const Vector chroma = hn::Sub(most, least);
  const auto is_red = hn::Eq(most, red);
  const auto is_green = hn::Eq(most, green);
  const Vector lean =
      hn::IfThenElse(is_red, hn::Sub(green, blue), hn::IfThenElse(is_green, hn::Sub(blue, red), hn::Sub(red, green)));
  const Vector sector =
      hn::IfThenElse(is_red, all(6 * turn), hn::IfThenElse(is_green, all(2 + (6 * turn)), all(4 + (6 * turn))));
  // From here on hues are multiplied by the chroma, which spares a division.
  const Vector hue = hn::MulAdd(sector, chroma, lean);
  const Vector half_circle = hn::Mul(chroma, all(3));
  const Vector peak = hn::Sub(least, chroma);
  for (int channel = 0; channel < 3; ++channel) {
    const Vector distance = hn::Abs(hn::NegMulAdd(all(static_cast<float>(2 * channel)), chroma, hue));  // up to 8
    const Vector from_opposite = hn::Abs(hn::Sub(distance, half_circle));
    const Vector folded = hn::Sub(half_circle, hn::Abs(hn::Sub(from_opposite, half_circle)));
    pixel[channel] = hn::Min(hn::Max(hn::Add(peak, folded), least), most);
  }
}

template <int kCount, int kChannels>
HWY_INLINE void apply(const ColourOp& op, const Range& range, Vector (&pixels)[kCount][kChannels]) {
  const Vector amount = all(op.amount);
  const auto blend = [&](Vector(&pixel)[kChannels], Vector centre) HWY_ATTR {
    const Vector rest = hn::NegMulAdd(centre, amount, centre);
    for (Vector& value : pixel) value = range.clip(hn::MulAdd(value, amount, rest));
  };
  if (op.kind == Kind::kSolarize) {
    for (auto& pixel : pixels) {
      for (Vector& value : pixel) value = hn::IfThenElse(hn::Ge(value, amount), hn::Sub(all(1), value), value);
    }
  } else if (op.kind == Kind::kHue) {
    if constexpr (kChannels == 3) {
#pragma GCC unroll 4
      for (auto& pixel : pixels) turn_hue(pixel, op.amount);
    }
  } else if (op.kind == Kind::kSaturation) {
    for (auto& pixel : pixels) blend(pixel, grey_of(pixel));
  } else {
    for (auto& pixel : pixels) blend(pixel, all(op.centre));
  }
}

// Several vectors at once, since each edit has to wait for the one before. Gives the sum of their grey values.
template <int kCount, int kChannels>
HWY_INLINE Vector recolour_vectors(float* values, int64_t pitch, std::span<const ColourOp> ops, const Range& range) {
  Vector pixels[kCount][kChannels];
  for (int i = 0; i < kCount; ++i) {
    for (int channel = 0; channel < kChannels; ++channel)
      pixels[i][channel] = hn::Load(kFloats, values + (channel * pitch) + (i * kLanes));
  }
  for (const ColourOp& op : ops) apply(op, range, pixels);
  Vector sum = hn::Zero(kFloats);
  for (int i = 0; i < kCount; ++i) {
    for (int channel = 0; channel < kChannels; ++channel)
      hn::Store(pixels[i][channel], kFloats, values + (channel * pitch) + (i * kLanes));
    sum = hn::Add(sum, grey_of(pixels[i]));
  }
  return sum;
}

// Gives the sum of the grey values.
template <int kChannels>
double recolour_planes(const PlanarImage& image, int64_t first, std::span<const ColourOp> ops, bool clips) {
  constexpr int kCount = 4;
  constexpr int64_t kPixelsPerSum = 64 * kCount * kLanes;  // few enough for a sum in floats to stay exact to 1e-6
  const Range range = range_for(clips);
  const int64_t area = image.area();
  const int64_t pitch = PlanarImage::pitch_for(image.size);
  float* const values = image.plane(first);
  for (int channel = 0; channel < kChannels; ++channel)
    hn::StoreU(hn::Zero(kFloats), kFloats, values + (channel * pitch) + area);
  double total = 0;
  for (int64_t i = 0; i < area;) {
    const int64_t end = std::min(area, i + kPixelsPerSum);
    Vector sum = hn::Zero(kFloats);
    for (; i + (kCount * kLanes) <= end; i += kCount * kLanes)
      sum = hn::Add(sum, recolour_vectors<kCount, kChannels>(values + i, pitch, ops, range));
    for (; i < end; i += kLanes) {
      const Vector grey = recolour_vectors<1, kChannels>(values + i, pitch, ops, range);
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(kFloats, static_cast<size_t>(std::min(kLanes, end - i))), grey));
    }
    total += hn::GetLane(hn::SumOfLanes(kFloats, sum));
  }
  return total;
}

float recolour_kernel(const PlanarImage& image, std::span<const ColourOp> ops, bool clips) {
  const auto area = static_cast<double>(image.area());
  if (image.channels == 3) return static_cast<float>(recolour_planes<3>(image, 0, ops, clips) / area);
  double total = 0;
  for (int64_t channel = 0; channel < image.channels; ++channel)
    total += recolour_planes<1>(image, channel, ops, clips);
  return static_cast<float>(total / area / static_cast<double>(image.channels));
}

// The finaliser of MurmurHash3.
HWY_INLINE hn::Vec<Words> scramble(hn::Vec<Words> bits) {
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(kWords, 0x85ebca6b));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(kWords, 0xc2b2ae35));
  return hn::Xor(bits, hn::ShiftRight<16>(bits));
}

// Above 0, and up to 1.
HWY_INLINE Vector uniform_of(hn::Vec<Words> bits) {
  const Vector whole = hn::ConvertTo(kFloats, hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(bits)));
  return hn::MulAdd(whole, all(0x1p-24F), all(0x1p-24F));
}

// Box and Muller's transform, on a hash of each value's place.
void noise_kernel(const PlanarImage& image, float sigma, uint32_t key, bool clips) {
  const Range range = range_for(clips);
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    float* const plane = image.plane(channel);
    for (int64_t i = 0; i < image.area(); i += kLanes) {
      const auto place = hn::Iota(kWords, static_cast<uint32_t>((channel * image.area()) + i));
      const auto first = scramble(hn::Add(scramble(place), hn::Set(kWords, key)));
      const auto second = scramble(hn::Not(first));
      const Vector radius = hn::Sqrt(hn::Abs(hn::Mul(all(2), hn::Log(kFloats, uniform_of(first)))));
      const Vector angle = hn::Mul(uniform_of(second), all(2 * std::numbers::pi_v<float>));
      const Vector noisy =
          hn::MulAdd(hn::Mul(radius, hn::Cos(kFloats, angle)), all(sigma), hn::Load(kFloats, plane + i));
      hn::Store(range.clip(noisy), kFloats, plane + i);
    }
  }
}

struct ToFloats {
  using Tag = Floats;
  const float* gains;
  const float* offsets;

  HWY_INLINE Vector operator()(Vector value, int64_t channel) const {
    return hn::MulAdd(value, all(gains[channel]), all(offsets[channel]));
  }
};

struct ToBytes {
  using Tag = Bytes;

  HWY_INLINE hn::Vec<Bytes> operator()(Vector value, int64_t /*channel*/) const {
    return hn::DemoteTo(Bytes(), hn::NearestInt(hn::Mul(value, all(255))));
  }
};

template <class Convert, class T>
void interleave(const PlanarImage& image, int64_t channels, const Convert& convert, T* HWY_RESTRICT out) {
  constexpr typename Convert::Tag kTag;
  const int64_t area = image.area();
  const int64_t pitch = image.channels == 1 ? 0 : PlanarImage::pitch_for(image.size);
  const float* const values = image.values;
  const auto write_three = [&](int64_t at, T* to) HWY_ATTR {
    hn::StoreInterleaved3(convert(hn::Load(kFloats, values + at), 0),
                          convert(hn::Load(kFloats, values + pitch + at), 1),
                          convert(hn::Load(kFloats, values + (2 * pitch) + at), 2), kTag, to);
  };
  int64_t i = 0;
  // A batch of large views fits in no cache, so to fetch its old bytes before they are written over is a waste.
  if constexpr (std::is_same_v<T, float>) {
    if (channels == 3 && area >= kLeastStreamedPixels && reinterpret_cast<uintptr_t>(out) % sizeof(Vector) == 0) {
      for (; i + kLanes <= area; i += kLanes) {
        HWY_ALIGN float three[3 * kLanes];
        write_three(i, three);
        for (int64_t at = 0; at < 3 * kLanes; at += kLanes)
          hn::Stream(hn::Load(kFloats, three + at), kFloats, out + (3 * i) + at);
      }
      hwy::FlushStream();
    }
  }
  for (; channels == 3 && i + kLanes <= area; i += kLanes) write_three(i, out + (3 * i));
  for (; channels == 1 && i + kLanes <= area; i += kLanes)
    hn::StoreU(convert(hn::Load(kFloats, values + i), 0), kTag, out + i);
  for (; i < area; i += kLanes) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      T lanes[kLanes];
      hn::StoreU(convert(hn::Load(kFloats, values + (channel * pitch) + i), channel), kTag, lanes);
      for (int64_t lane = 0; lane < std::min(kLanes, area - i); ++lane)
        out[((i + lane) * channels) + channel] = lanes[lane];
    }
  }
}

void floats_kernel(const PlanarImage& image, std::span<const float> gains, std::span<const float> offsets, float* out) {
  interleave(image, std::ssize(gains), ToFloats{gains.data(), offsets.data()}, out);
}

void bytes_kernel(const PlanarImage& image, int64_t channels, uint8_t* out) {
  interleave(image, channels, ToBytes{}, out);
}

}  // namespace
}  // namespace core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace core {

HWY_EXPORT(recolour_kernel);
HWY_EXPORT(noise_kernel);
HWY_EXPORT(floats_kernel);
HWY_EXPORT(bytes_kernel);

float recolour(const PlanarImage& image, std::span<const ColourOp> ops, bool clips) {
  return HWY_DYNAMIC_DISPATCH(recolour_kernel)(image, ops, clips);
}

void add_noise(const PlanarImage& image, float sigma, uint32_t key, bool clips) {
  HWY_DYNAMIC_DISPATCH(noise_kernel)(image, sigma, key, clips);
}

void write_floats(const PlanarImage& image, std::span<const float> gains, std::span<const float> offsets, float* out) {
  HWY_DYNAMIC_DISPATCH(floats_kernel)(image, gains, offsets, out);
}

void write_bytes(const PlanarImage& image, int64_t channels, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(bytes_kernel)(image, channels, out);
}

}  // namespace core
#endif
