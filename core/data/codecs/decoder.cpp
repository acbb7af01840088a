#include "core/data/codecs/decoder.hpp"

#include <algorithm>

#include "core/data/bytes.hpp"

namespace core {

// The colour under a transparent pixel is whatever the encoder left there, so to drop alpha would not give one picture.
void lay_over_white(void* pixels, const ImageShape& shape, bool is_premultiplied) {
  with_type_of(shape.depth, [&]<class T>(T) {
    const float white = white_of(shape.depth);
    const T* from = static_cast<const T*>(pixels);
    T* to = static_cast<T*>(pixels);
    for (int64_t i = 0; i < shape.height * shape.width; ++i, ++from) {
      const auto alpha = static_cast<float>(from[shape.channels]);
      for (int64_t channel = 0; channel < shape.channels; ++channel) {
        const float value = (static_cast<float>(*from++) * (is_premultiplied ? 1 : alpha / white)) + (white - alpha);
        *to++ = static_cast<T>(shape.depth == Depth::kF32 ? value : std::min(white, value + 0.5F));
      }
    }
  });
}

int exif_orientation(std::string_view exif) {
  constexpr std::string_view kHeader("Exif\0\0", 6);
  constexpr uint16_t kOrientationTag = 0x0112;
  constexpr uint16_t kLongType = 4;
  constexpr uint64_t kEntryBytes = 12;
  if (exif.starts_with(kHeader)) exif.remove_prefix(kHeader.size());
  const bool is_big = exif.starts_with("MM");
  if (!is_big && !exif.starts_with("II")) return 1;
  const uint64_t directory = number_at<uint32_t>(exif, 4, is_big);
  for (uint64_t entry = 0; entry < number_at<uint16_t>(exif, directory, is_big); ++entry) {
    const uint64_t at = directory + 2 + (entry * kEntryBytes);
    if (number_at<uint16_t>(exif, at, is_big) != kOrientationTag) continue;
    const uint32_t value = number_at<uint16_t>(exif, at + 2, is_big) == kLongType
                               ? number_at<uint32_t>(exif, at + 8, is_big)
                               : number_at<uint16_t>(exif, at + 8, is_big);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace core
