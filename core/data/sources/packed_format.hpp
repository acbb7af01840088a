// The bytes of a packed file, which docs/internals/packed-format.md describes. They never change within a version.
#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "core/data/sources/source.hpp"

namespace core {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kPackedMagic = "SSLRUNIM";
constexpr uint32_t kPackedVersion = 1;
constexpr uint64_t kPackedAlignment = 16;

struct PackedHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t identity;
  uint64_t file_bytes;
  uint64_t table_at;
  uint32_t images;
  uint32_t classes;
  uint32_t reserved;
  uint32_t crc;  // of the fields above, and then of all from the table on
};

struct PackedText {
  uint64_t at;  // from the start of the text
  uint64_t bytes;
};

struct PackedImage {
  uint64_t at;
  uint32_t bytes;
  uint32_t crc;
  PackedText name;
  int32_t label;
  uint32_t height;  // these four are zero for an image file
  uint32_t width;
  uint16_t channels;
  uint16_t depth;
};

static_assert(sizeof(PackedHeader) == 48 && sizeof(PackedText) == 16 && sizeof(PackedImage) == 48);

template <class Record>
std::string_view bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

inline uint32_t crc_of_fields(const PackedHeader& header) {
  return crc_of(bytes_of(header).substr(0, offsetof(PackedHeader, crc)));
}

}  // namespace core
