#include "core/data/codecs/pixel_edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace core {
namespace {

template <class T>
std::span<const T> values_in(const Image& image) {
  return {static_cast<const T*>(image.pixels), static_cast<size_t>(image.shape.values())};
}

bool is_unusable(float value) { return !(std::abs(value) < kLeastUnusable); }

// No value equals NaN, so that stands for no mark.
auto matcher_of(std::optional<double> mark) {
  return [mark = nearest_float(mark.value_or(NAN))](float value) { return value == mark || is_unusable(value); };
}

// `edit` takes a value and its pixel's alpha.
template <class Edit>
Image without_alpha(const Image& image, Buffer& buffer, const Edit& edit) {
  ImageShape shape = image.shape;
  --shape.channels;
  return with_type_of(shape.depth, [&]<class T>(T) {
    const T* from = static_cast<const T*>(image.pixels);
    T* const pixels = buffer.hold<T>(shape.values());
    T* to = pixels;
    for (int64_t i = 0; i < shape.height * shape.width; ++i, ++from) {
      const T alpha = from[shape.channels];
      for (int64_t channel = 0; channel < shape.channels; ++channel) *to++ = edit(*from++, alpha);
    }
    return Image{pixels, shape};
  });
}

}  // namespace

float nearest_float(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value, -kLargest, kLargest));
}

// One such value would spread over its view, and from there over the model.
void check_floats(const Image& image) {
  if (image.shape.depth != Depth::kF32 || !has_marks(image, std::nullopt)) return;
  const float value = *std::ranges::find_if(values_in<float>(image), is_unusable);
  throw BadImage(fmt::format(
      "has values that are {} (to replace them, set data.no_data.fill to a number)",
      std::isfinite(value) ? fmt::format("too large to train on, such as {:.3g}", value) : "NaN or infinite"));
}

bool has_marks(const Image& image, std::optional<double> mark) {
  const auto is_mark = matcher_of(mark);
  return with_type_of(image.shape.depth, [&]<class T>(T) {
    int found = 0;
    for (const T value : values_in<T>(image)) found |= is_mark(value) ? 1 : 0;
    return found != 0;
  });
}

Image fill_marks(const Image& image, std::optional<double> mark, double fill, Buffer& buffer) {
  const Depth depth = image.shape.depth;
  if (depth != Depth::kF32) fill = std::clamp<double>(std::round(fill), 0, white_of(depth));
  return with_type_of(depth, [&]<class T>(T) {
    T* const pixels = buffer.hold<T>(image.shape.values());
    std::ranges::replace_copy_if(values_in<T>(image), pixels, matcher_of(mark), static_cast<T>(fill));
    return Image{pixels, image.shape};
  });
}

bool is_opaque(const Image& image) {
  const float white = white_of(image.shape.depth);
  return with_type_of(image.shape.depth, [&]<class T>(T) {
    const T* const pixels = static_cast<const T*>(image.pixels);
    for (int64_t i = image.shape.channels - 1; i < image.shape.values(); i += image.shape.channels) {
      if (static_cast<float>(pixels[i]) != white) return false;
    }
    return true;
  });
}

Image lay_over_white(const Image& image, bool is_premultiplied, Buffer& buffer) {
  const float white = white_of(image.shape.depth);
  return without_alpha(image, buffer, [&]<class T>(T colour, T opacity) {
    const auto alpha = static_cast<float>(opacity);
    const float value = (static_cast<float>(colour) * (is_premultiplied ? 1 : alpha / white)) + (white - alpha);
    return static_cast<T>(std::is_floating_point_v<T> ? value : std::min(white, value + 0.5F));
  });
}

Image drop_alpha(const Image& image, Buffer& buffer) {
  return without_alpha(image, buffer, [](auto colour, auto /*alpha*/) { return colour; });
}

Image cut_out(const Image& image, const Box& box, std::span<const int64_t> bands, Buffer& buffer) {
  const ImageShape& from = image.shape;
  const ImageShape to{box.height, box.width, bands.empty() ? from.channels : std::ssize(bands), from.depth};
  if (bands.empty() && to == from) return image;
  return with_type_of(to.depth, [&]<class T>(T) {
    T* const pixels = buffer.hold<T>(to.values());
    T* next = pixels;
    for (int64_t y = box.top; y < box.bottom(); ++y) {
      const T* const row = static_cast<const T*>(image.pixels) + (((y * from.width) + box.left) * from.channels);
      if (bands.empty()) next = std::copy_n(row, to.width * to.channels, next);
      for (int64_t x = 0; x < to.width && !bands.empty(); ++x) {
        for (const int64_t band : bands) *next++ = row[(x * from.channels) + band];
      }
    }
    return Image{pixels, to};
  });
}

Image map_range(const Image& image, const ValueRange& range, Buffer& buffer) {
  ImageShape shape = image.shape;
  shape.depth = Depth::kF32;
  auto* const pixels = buffer.hold<float>(shape.values());
  const double gain = 1 / (range.high - range.low);
  with_type_of(image.shape.depth, [&]<class T>(T) {
    std::ranges::transform(values_in<T>(image), pixels,
                           [&](T value) { return nearest_float((value - range.low) * gain); });
  });
  return {pixels, shape};
}

}  // namespace core
