// A folder of files that can be made again, of bounded size. Those that were used longest ago make room. All the
// threads and processes of a machine share it, and only one of them makes each file.
#pragma once

#include <optional>

#include "core/base/files.hpp"

namespace core {

struct CacheEntry {
  std::string key;  // its file's name
  int64_t bytes;    // as far as is known; it may turn out larger or smaller
  Writer make;
};

// One entry is larger than the whole cache.
struct PastCacheSize : FileError {
  using FileError::FileError;
};

// All of it throws FileError, and what `make` throws.
class DiskCache {
 public:
  DiskCache(fs::path folder, int64_t limit);

  // The most that such a cache could hold, if it filled the disk.
  static int64_t room_in(const fs::path& folder);

  const fs::path& folder() const { return folder_; }
  int64_t limit() const { return limit_; }

  // Makes it if need be. It can be read for as long as it is open.
  Descriptor open(const CacheEntry& entry) const;

  // Makes it, unless it is there or another is making it.
  void prepare(const CacheEntry& entry) const;

 private:
  static std::optional<Descriptor> find(const fs::path& file);
  std::optional<Descriptor> make(const CacheEntry& entry, bool waits) const;
  void fill(const Descriptor& draft, const CacheEntry& entry) const;
  void grow(const Descriptor& draft, int64_t from, int64_t to) const;
  int64_t evict_down_to(int64_t most) const;

  fs::path folder_;
  int64_t limit_;
};

}  // namespace core
