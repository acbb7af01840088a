// The table of contents of a tar file: what shuffling needs is where each member's bytes lie.
#pragma once

#include <functional>

#include "core/data/sources/source.hpp"

namespace core {

struct TarMember {
  std::string_view name;
  int64_t offset;
  int64_t bytes;  // 0 unless it is a file
  bool is_file;   // and not a link, a device or a file with holes
};

// Gives that part of the file, which lasts until the next call.
using ReadAt = std::function<std::string_view(int64_t offset, int64_t bytes)>;

bool starts_as_tar(std::string_view bytes);

// Visits all members but folders. Refuses a file that is damaged or cut off.
void list_tar(const fs::path& path, int64_t size, const ReadAt& read,
              const std::function<void(const TarMember&)>& visit);

}  // namespace core
