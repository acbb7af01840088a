// The kernels that mix neighbouring pixels. Highway compiles this file once for each instruction set.
#include <algorithm>
#include <cstring>

#include "core/data/views/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/data/views/geometry.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace core::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr Ints kInts;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

HWY_INLINE Vector load(const float* values) { return hn::LoadU(kFloats, values); }

template <class T>
HWY_INLINE Vector load(const T* values) {
  return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<T, Floats>(), values)));
}

// Parting the even lanes from the odd ones, once for each bit of a lane's number, transposes a square.
HWY_INLINE void transpose([[maybe_unused]] Vector (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int64_t bit = 1; bit < kLanes; bit *= 2) {
    Vector parted[kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      parted[i] = hn::ConcatEven(kFloats, square[(2 * i) + 1], square[2 * i]);
      parted[i + (kLanes / 2)] = hn::ConcatOdd(kFloats, square[(2 * i) + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i) square[i] = parted[i];
  }
#endif
}

// Mixes one vector's width of the rows of `source` into a square of output rows, from row `at` on, and stores it
// transposed. `offsets` has where each output row's first tap lies. Inlined, its addresses would push the square out of
// the registers.
template <class T>
HWY_NOINLINE void mix_square(const T* source, int64_t stride, const int64_t* offsets, const Taps& taps, int64_t at,
                             float* out, int64_t out_stride) {
  const float* weights = taps.weights.data() + at;
  Vector square[kLanes];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) square[i] = hn::Mul(load(source + offsets[i]), hn::Set(kFloats, weights[i]));
  for (int64_t tap = 1; tap < taps.count; ++tap) {
    source += stride;
    weights += taps.length;
#pragma GCC unroll 16
    for (int64_t i = 0; i < kLanes; ++i)
      square[i] = hn::MulAdd(load(source + offsets[i]), hn::Set(kFloats, weights[i]), square[i]);
  }
  transpose(square);
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes; ++i) hn::StoreU(square[i], kFloats, out + (i * out_stride));
}

// Mixing whole rows is what vectors are good at, so both axes are done that way: a strip is mixed and transposed, and
// then mixed and transposed again. The first transposition also parts the channels, whatever their number. A square
// that would overrun an edge is moved back, and so does some work twice.
template <class T>
void resample_rows(const T* pixels, int64_t stride, int64_t channels, const Taps& rows, const Taps& columns,
                   const PlanarImage& to) {
  thread_local Buffer strip_memory;
  thread_local Buffer offset_memory;
  float* const strip = strip_memory.hold<float>(stride * kLanes);  // [values of a source row, kLanes]
  auto* const column_offsets = offset_memory.hold<int64_t>(columns.length);
  for (int64_t x = 0; x < columns.length; ++x) column_offsets[x] = columns.first[x] * channels * kLanes;
  const int64_t begin = std::min(columns.first.front(), columns.first.back()) * channels;
  const int64_t end = (std::max(columns.first.front(), columns.first.back()) + columns.count) * channels;
  const int64_t last = std::max<int64_t>(0, to.size - kLanes);

  for (int64_t next_y = 0; next_y < to.size; next_y += kLanes) {
    const int64_t y = std::min(next_y, last);
    int64_t row_offsets[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) row_offsets[i] = rows.first[y + i] * stride;
    for (int64_t next = begin; next < end; next += kLanes) {
      const int64_t value = std::min(next, stride - kLanes);
      mix_square(pixels + value, stride, row_offsets, rows, y, strip + (value * kLanes), kLanes);
    }
    for (int64_t next_x = 0; next_x < to.size; next_x += kLanes) {
      const int64_t x = std::min(next_x, last);
      for (int64_t channel = 0; channel < channels; ++channel) {
        mix_square(strip + (channel * kLanes), channels * kLanes, column_offsets + x, columns, x,
                   to.plane(channel) + (y * to.size) + x, to.size);
      }
    }
  }
}

template <class T>
void resample_as(const Image& image, const Taps& rows, const Taps& columns, const PlanarImage& to) {
  const T* pixels = static_cast<const T*>(image.pixels);
  const int64_t stride = image.shape.width * image.shape.channels;
  std::vector<T> padded;  // for an image that is narrower than a vector
  if (stride < kLanes) {
    padded.resize(static_cast<size_t>(image.shape.height * kLanes));
    for (int64_t y = 0; y < image.shape.height; ++y) std::copy_n(pixels + (y * stride), stride, &padded[y * kLanes]);
    pixels = padded.data();
  }
  resample_rows(pixels, std::max(stride, kLanes), image.shape.channels, rows, columns, to);
}

void resample_kernel(const Image& image, const Taps& rows, const Taps& columns, const PlanarImage& to) {
  switch (image.shape.depth) {
    case Depth::kU8: return resample_as<uint8_t>(image, rows, columns, to);
    case Depth::kU16: return resample_as<uint16_t>(image, rows, columns, to);
    case Depth::kF32: return resample_as<float>(image, rows, columns, to);
  }
}

// Several vectors at once, since each sum has to wait for its last term.
template <int kCount>
HWY_INLINE void smooth_vectors(const float* centre, const int64_t* before, const int64_t* after,
                               std::span<const float> weights, float* out) {
  Vector sums[kCount];
  for (int i = 0; i < kCount; ++i) sums[i] = hn::Mul(load(centre + (i * kLanes)), hn::Set(kFloats, weights[0]));
  for (size_t far = 1; far < weights.size(); ++far) {
    for (int i = 0; i < kCount; ++i) {
      const Vector pair = hn::Add(load(centre + before[far] + (i * kLanes)), load(centre + after[far] + (i * kLanes)));
      sums[i] = hn::MulAdd(pair, hn::Set(kFloats, weights[far]), sums[i]);
    }
  }
  for (int i = 0; i < kCount; ++i) hn::StoreU(sums[i], kFloats, out + (i * kLanes));
}

// Writes whole vectors. `before` and `after` have, for each distance, where the values that far away lie.
HWY_INLINE void smooth(const float* centre, const int64_t* before, const int64_t* after, std::span<const float> weights,
                       int64_t size, float* out) {
  int64_t x = 0;
  for (; x + (4 * kLanes) <= size; x += 4 * kLanes) smooth_vectors<4>(centre + x, before, after, weights, out + x);
  for (; x + kLanes < size; x += 2 * kLanes) smooth_vectors<2>(centre + x, before, after, weights, out + x);
  if (x < size) smooth_vectors<1>(centre + x, before, after, weights, out + x);
}

// Each row goes down and then across while it is in the nearest cache.
void blur_kernel(const PlanarImage& from, std::span<const float> weights, const PlanarImage& to) {
  const int64_t size = from.size;
  const int64_t count = std::ssize(weights);
  const int64_t margin = ((count / kMaxLanes) + 1) * kMaxLanes;
  thread_local Buffer line_memory;
  float* const line = line_memory.hold<float>(margin + size + margin + kMaxLanes) + margin;
  std::fill_n(line + size, margin + kMaxLanes, 0.0F);
  std::vector<int64_t> offsets(static_cast<size_t>(4 * count));
  int64_t* const left = offsets.data();
  int64_t* const right = left + count;
  int64_t* const up = right + count;
  int64_t* const down = up + count;
  for (int64_t far = 0; far < count; ++far) left[far] = -(right[far] = far);

  for (int64_t channel = 0; channel < from.channels; ++channel) {
    for (int64_t y = 0; y < size; ++y) {
      for (int64_t far = 1; far < count; ++far) {
        up[far] = (std::abs(y - far) - y) * size;
        down[far] = (size - 1 - std::abs(size - 1 - y - far) - y) * size;
      }
      smooth(from.plane(channel) + (y * size), up, down, weights, size, line);
      for (int64_t far = 1; far < count; ++far) {
        line[-far] = line[far];
        line[size - 1 + far] = line[size - 1 - far];
      }
      smooth(line, left, right, weights, size, to.plane(channel) + (y * size));
    }
  }
}

// The two source pixels around a position along one axis. One that lies outside weighs nothing.
struct BilinearTaps {
  hn::Vec<Ints> index[2];
  Vector weight[2];
};

HWY_INLINE BilinearTaps neighbours_of(Vector position, int64_t size) {
  const Vector one = hn::Set(kFloats, 1);
  const Vector floor = hn::Floor(position);
  BilinearTaps found;
  for (int side = 0; side < 2; ++side) {
    const Vector place = side == 0 ? floor : hn::Add(floor, one);
    const Vector inside = hn::Min(hn::Max(place, hn::Zero(kFloats)), hn::Set(kFloats, static_cast<float>(size - 1)));
    found.index[side] = hn::ConvertTo(kInts, inside);
    found.weight[side] = hn::IfThenElseZero(hn::Eq(place, inside), hn::Sub(one, hn::Abs(hn::Sub(position, place))));
  }
  return found;
}

void rotate_kernel(const PlanarImage& from, float cosine, float sine, const PlanarImage& to) {
  const int64_t size = from.size;
  const float middle = static_cast<float>(size - 1) / 2;
  const auto stride = hn::Set(kInts, static_cast<int32_t>(size));
  for (int64_t y = 0; y < size; ++y) {
    const float dy = static_cast<float>(y) - middle;
    for (int64_t x = 0; x < size; x += kLanes) {
      const Vector dx = hn::Iota(kFloats, static_cast<float>(x) - middle);
      const BilinearTaps across =
          neighbours_of(hn::MulAdd(dx, hn::Set(kFloats, cosine), hn::Set(kFloats, middle - (sine * dy))), size);
      const BilinearTaps down =
          neighbours_of(hn::MulAdd(dx, hn::Set(kFloats, sine), hn::Set(kFloats, middle + (cosine * dy))), size);
      for (int64_t channel = 0; channel < from.channels; ++channel) {
        Vector sum = hn::Zero(kFloats);
        for (int corner = 0; corner < 4; ++corner) {
          const auto index = hn::Add(hn::Mul(down.index[corner / 2], stride), across.index[corner % 2]);
          sum = hn::MulAdd(hn::GatherIndex(kFloats, from.plane(channel), index),
                           hn::Mul(down.weight[corner / 2], across.weight[corner % 2]), sum);
        }
        hn::StoreU(sum, kFloats, to.plane(channel) + (y * size) + x);
      }
    }
  }
}

}  // namespace
}  // namespace core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace core {

HWY_EXPORT(resample_kernel);
HWY_EXPORT(blur_kernel);
HWY_EXPORT(rotate_kernel);

void resample(const Image& image, const Taps& rows, const Taps& columns, const PlanarImage& to) {
  HWY_DYNAMIC_DISPATCH(resample_kernel)(image, rows, columns, to);
}

void blur(const PlanarImage& from, std::span<const float> weights, const PlanarImage& to) {
  HWY_DYNAMIC_DISPATCH(blur_kernel)(from, weights, to);
}

void rotate(const PlanarImage& from, float cosine, float sine, const PlanarImage& to) {
  HWY_DYNAMIC_DISPATCH(rotate_kernel)(from, cosine, sine, to);
}

}  // namespace core
#endif
