#include "core/data/modules/boxes.hpp"

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {

std::string_view find_box(std::string_view bytes, std::string_view type) {
  constexpr uint64_t kHeader = 8;
  while (bytes.size() >= kHeader) {
    // The size 1 says that a wider one follows, and 0 that the box is the last.
    const auto stated = number_at<uint32_t>(bytes, 0, true);
    const uint64_t header = stated == 1 ? 2 * kHeader : kHeader;
    const uint64_t size = stated == 1 ? number_at<uint64_t>(bytes, kHeader, true) : stated == 0 ? bytes.size() : stated;
    const bool is_whole = size >= header && size <= bytes.size();
    if (bytes.substr(4, 4) == type) return is_whole ? bytes.substr(header, size - header) : throw BadImage(kCutOff);
    if (!is_whole) break;
    bytes.remove_prefix(size);
  }
  return {};
}

void check_boxes_are_whole(std::string_view bytes) {
  for (const std::string_view type : {"ftyp", "meta", "moov", "mdat"}) find_box(bytes, type);
}

}  // namespace core
