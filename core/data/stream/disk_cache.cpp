#include "core/data/stream/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/base/byte_sizes.hpp"

namespace core {
namespace {

// It holds the sum of the files' sizes. That may be too high, since it is counted anew before anything is removed.
constexpr const char* kLedger = ".size";
constexpr std::string_view kDraftEnding = ".draft";

void require_written(bool is_written, const fs::path& folder) {
  if (!is_written)
    throw FileError(fmt::format("cannot write to the cache {}: {}", shown(folder), std::strerror(errno)));
}

int64_t on_disk(int64_t bytes) {
  constexpr int64_t kDiskBlock = 4096;
  return (bytes + kDiskBlock - 1) / kDiskBlock * kDiskBlock;
}

bool lock(const Descriptor& file, bool waits, const fs::path& folder) {
  while (flock(file.number(), LOCK_EX | (waits ? 0 : LOCK_NB)) != 0) {
    if (errno == EWOULDBLOCK) return false;
    require_written(errno == EINTR, folder);
  }
  return true;
}

bool is_at(const Descriptor& file, const fs::path& path) {
  struct stat held{};
  struct stat named{};
  return fstat(file.number(), &held) == 0 && stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

int64_t read_ledger(const Descriptor& ledger) {
  int64_t sum = 0;
  return pread(ledger.number(), &sum, sizeof sum, 0) == sizeof sum ? sum : 0;
}

// The folder is the user's choice, so nothing else in it is ever removed.
bool is_entry(const std::string& name) {
  constexpr size_t kDigestDigits = 32;
  return name.find_first_not_of("0123456789abcdef") == kDigestDigits && name[kDigestDigits] == '-';
}

// The data may be for this user's eyes alone.
void make_private_folder(const fs::path& folder) {
  if (std::error_code absent; fs::is_directory(folder, absent)) return;
  make_folder(folder);
  require_written(chmod(folder.c_str(), S_IRWXU) == 0, folder);
}

}  // namespace

DiskCache::DiskCache(fs::path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {
  make_private_folder(folder_);
}

int64_t DiskCache::room_in(const fs::path& folder) {
  make_private_folder(folder);
  std::error_code unknown;
  const auto free = static_cast<int64_t>(fs::space(folder, unknown).available);
  require_written(!unknown, folder);
  return free + read_ledger(Descriptor(folder / kLedger, O_RDWR | O_CREAT));
}

Descriptor DiskCache::open(const CacheEntry& entry) const {
  std::optional<Descriptor> file = find(folder_ / entry.key);
  while (!file) file = make(entry, /*waits=*/true);
  return std::move(*file);
}

void DiskCache::prepare(const CacheEntry& entry) const {
  if (utimensat(AT_FDCWD, (folder_ / entry.key).c_str(), nullptr, 0) != 0) make(entry, /*waits=*/false);
}

std::optional<Descriptor> DiskCache::find(const fs::path& file) {
  if (utimensat(AT_FDCWD, file.c_str(), nullptr, 0) != 0) return std::nullopt;
  try {
    return Descriptor(file, O_RDONLY);
  } catch (const FileError&) {
    if (std::error_code unknown; fs::exists(file, unknown)) throw;
    return std::nullopt;
  }
}

// The draft is its own lock, which a killed process gives up. Nothing if it must be tried again.
std::optional<Descriptor> DiskCache::make(const CacheEntry& entry, bool waits) const {
  const fs::path file = folder_ / entry.key;
  const fs::path draft_path = file.string().append(kDraftEnding);
  Descriptor draft(draft_path, O_RDWR | O_CREAT);
  if (!lock(draft, waits, folder_)) return std::nullopt;
  const bool is_mine = is_at(draft, draft_path);
  if (std::optional<Descriptor> made = find(file); made || !is_mine) {
    if (is_mine) unlink(draft_path.c_str());
    return made;
  }
  try {
    fill(draft, entry);
    require_written(rename(draft_path.c_str(), file.c_str()) == 0, folder_);
  } catch (...) {
    unlink(draft_path.c_str());
    throw;
  }
  flock(draft.number(), LOCK_UN);
  return draft;
}

void DiskCache::fill(const Descriptor& draft, const CacheEntry& entry) const {
  int64_t reserved = 0;
  int64_t written = 0;
  const auto reserve = [&](int64_t bytes) {
    if (bytes > limit_) throw PastCacheSize(fmt::format("it is larger than the cache's {}", in_bytes(limit_)));
    const int64_t with_spare = std::min(limit_, std::max(bytes, reserved + (reserved / 8)));
    grow(draft, std::exchange(reserved, with_spare), with_spare);
  };
  reserve(entry.bytes);
  entry.make([&](std::string_view part) {
    if (written + std::ssize(part) > reserved) reserve(written + std::ssize(part));
    while (!part.empty()) {
      const ssize_t count = pwrite(draft.number(), part.data(), part.size(), written);
      require_written(count >= 0 || errno == EINTR, folder_);
      written += std::max<ssize_t>(0, count);
      part.remove_prefix(std::max<ssize_t>(0, count));
    }
  });
  // Without the sync, a power cut could leave zeros under the entry's name.
  require_written(ftruncate(draft.number(), written) == 0 && fdatasync(draft.number()) == 0, folder_);
}

void DiskCache::grow(const Descriptor& draft, int64_t from, int64_t to) const {
  const Descriptor ledger(folder_ / kLedger, O_RDWR | O_CREAT);
  lock(ledger, /*waits=*/true, folder_);
  const int64_t more = on_disk(to) - on_disk(from);
  int64_t sum = read_ledger(ledger);
  // A tenth is freed at once, since to count takes a while.
  if (sum + more > limit_) sum = evict_down_to(limit_ - (limit_ / 10) - more);
  sum += more;
  require_written(ftruncate(draft.number(), to) == 0 && pwrite(ledger.number(), &sum, sizeof sum, 0) == sizeof sum,
                  folder_);
}

// Gives the sum of what is left.
int64_t DiskCache::evict_down_to(int64_t most) const {
  std::vector<std::tuple<int64_t, int64_t, std::string>> files;  // when it was used, its size, and its name
  int64_t sum = 0;
  for (const fs::directory_entry& each : fs::directory_iterator(folder_)) {
    struct stat status{};
    if (!is_entry(each.path().filename()) || lstat(each.path().c_str(), &status) != 0) continue;
    sum += on_disk(status.st_size);
    files.emplace_back((status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec, on_disk(status.st_size),
                       each.path().filename());
  }
  std::ranges::sort(files);
  for (const auto& [used_at, bytes, name] : files) {
    if (sum <= most) break;
    const fs::path path = folder_ / name;
    Descriptor draft;
    if (name.ends_with(kDraftEnding)) {
      try {
        draft = Descriptor(path, O_RDWR);
      } catch (const FileError&) {
        continue;  // it has just been finished
      }
      if (!lock(draft, /*waits=*/false, folder_) || !is_at(draft, path)) continue;
    }
    if (unlink(path.c_str()) == 0) sum -= bytes;
  }
  return sum;
}

}  // namespace core
