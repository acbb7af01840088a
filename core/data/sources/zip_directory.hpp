// The directory at the end of a zip archive. libarchive would visit every member to list them, which for a remote
// archive is to download it, and does not tell where a member lies.
#pragma once

#include "core/data/sources/source.hpp"

namespace core {

struct ZipMember {
  int64_t header_at;
  int64_t packed_bytes;
  int64_t bytes;
  uint32_t crc;
  bool is_deflated;
};

// Throws BadImage for a part that lies outside the file.
using ReadZipPart = std::function<std::string(int64_t offset, int64_t bytes)>;

// For a link, the member is null. `why_unreadable` is empty unless it is encrypted, or compressed in a rare way.
using VisitZipMember =
    std::function<void(const std::string& name, const ZipMember* member, std::string_view why_unreadable)>;

// Visits all members but folders, with slashes in their names, and gives where the directory starts. Refuses an archive
// that is damaged or cut off.
int64_t list_zip(const fs::path& path, int64_t size, const ReadZipPart& read, const VisitZipMember& visit);

// `stored` starts with the member's header. The bytes last as long as it, and until `buffer` is used again. Throws
// BadImage.
std::string_view unpack_member(const ZipMember& member, std::string_view stored, Buffer& buffer);

}  // namespace core
