#include "core/data/codecs/decoder.hpp"

#include "core/data/bytes.hpp"

namespace core {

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
