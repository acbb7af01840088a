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

// Visits all members but folders, with slashes in their names, and gives where the directory starts. For a link, the
// member is null. Refuses an archive that is damaged or cut off. `why_unreadable` is empty unless the member is
// encrypted, or compressed in a rare way.
int64_t list_zip(
    const DataFile& file,
    const std::function<void(const std::string& name, const ZipMember*, std::string_view why_unreadable)>&);

// `stored` starts with the member's header. The bytes last as long as it, and until `buffer` is used again. Throws
// BadImage.
std::string_view unpack_member(const ZipMember& member, std::string_view stored, Buffer& buffer);

}  // namespace core
