#include "core/data/stream/stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/byte_sizes.hpp"
#include "core/base/install_paths.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

constexpr double kGigabyte = 1e9;
constexpr double kDefaultCacheBytes = 100 * kGigabyte;
constexpr int64_t kIndexCacheBytes = 4'000'000'000;
constexpr double kDefaultRetrySeconds = 300;
constexpr double kUsableShare = 0.85;  // the cache frees a tenth of itself at once
constexpr int64_t kMostImagesAhead = 2048;
constexpr int64_t kMostConnections = 64;
constexpr int64_t kMostIndexingThreads = 16;
constexpr int64_t kMemoryToUnpackIn = 256 << 20;

CacheEntry entry_of_range(const DataFile& file, int64_t offset, int64_t bytes) {
  return {file.key_of(fmt::format("{}-{}", offset, bytes)), bytes,
          [&file, offset, bytes](const Sink& sink) { file.copy(offset, bytes, sink); }};
}

}  // namespace

Stream::Stream(const Options& options)
    : folder_(options.has("cache.folder") ? fs::path(options.text("cache.folder")) : fs::path()),
      size_gb_(options.has("cache.size_gb") ? std::optional(options.number("cache.size_gb")) : std::nullopt),
      shuffle_buffer_(options.integer_if_given("shuffle_buffer")),
      retry_seconds_(options.has("retry_s") ? options.number("retry_s") : kDefaultRetrySeconds) {}

const std::pair<DiskCache, DiskCache>& Stream::caches() const {
  const std::scoped_lock lock(mutex_);
  if (caches_) return *caches_;
  const fs::path folder = folder_.empty() ? cache_folder() / "streams" : folder_;
  try {
    DiskCache indexes(folder / "indexes", kIndexCacheBytes);
    // The checkpoints may share the disk.
    const auto room = static_cast<double>(DiskCache::room_in(folder / "images"));
    const double limit =
        size_gb_ ? std::min(*size_gb_ * kGigabyte, 0.9 * room) : std::min(kDefaultCacheBytes, room / 2);
    return caches_.emplace(DiskCache(folder / "images", std::llround(limit)), std::move(indexes));
  } catch (const FileError& error) {
    throw Refusal(Problem{fmt::format("it needs a cache, and {}", error.what()),
                          "set data.cache.folder to a folder on a local disk that you may write to"});
  }
}

bool Stream::holds(double bytes) const { return bytes <= kUsableShare * static_cast<double>(cache().limit()); }

void Stream::expect_ranges(int64_t bytes, bool is_shard) {
  bytes_ += bytes;
  if (is_shard) largest_shard_ = std::max(largest_shard_, bytes);
  is_all_shards_ &= is_shard;
}

void Stream::expect_whole(int64_t bytes, int64_t memory) {
  expect_ranges(bytes, /*is_shard=*/true);
  largest_whole_ = std::max(largest_whole_, bytes);
  most_memory_ = std::max(most_memory_, memory);
}

// While one buffer's images are read, the next one's are fetched. Shards jut out at both ends, and one is being made.
StreamPlan Stream::plan(int64_t images) {
  if (bytes_ == 0 || images == 0) return {};
  const auto limit = static_cast<double>(cache().limit());
  if (largest_whole_ > cache().limit()) {
    throw Refusal(
        Problem{fmt::format("it has a shard or a row group that unpacks to {}, expected at most the cache's {}",
                            in_bytes(largest_whole_), in_bytes(cache().limit())),
                "raise data.cache.size_gb, or write it in smaller parts"});
  }
  const double per_image = static_cast<double>(bytes_) / static_cast<double>(images);
  const double jutting = 3 * static_cast<double>(largest_shard_);
  const bool holds_all = holds(static_cast<double>(bytes_));
  const bool holds_buffers =
      shuffle_buffer_ && is_all_shards_ && holds((2 * per_image * static_cast<double>(*shuffle_buffer_)) + jutting);
  reads_blocks_ = holds_all || holds_buffers;
  constexpr double kDiskBlock = 4096;
  StreamPlan plan{std::clamp<int64_t>(std::llround(limit / 4 / (per_image + kDiskBlock)), 1, kMostImagesAhead),
                  std::clamp<int64_t>(kMemoryToUnpackIn / std::max<int64_t>(1, most_memory_), 2, kMostConnections)};
  if (holds_buffers) plan.images_ahead = *shuffle_buffer_;
  plan.summary = fmt::format("{} go through a cache of {} in {}, {}", in_bytes(bytes_), in_bytes(cache().limit()),
                             shown(cache().folder().parent_path()),
                             holds_all       ? "which holds it all"
                             : holds_buffers ? "shard by shard"
                                             : "image by image");
  if (reads_blocks_ || largest_whole_ == 0) return plan;
  const auto most_images = static_cast<int64_t>(((kUsableShare * limit) - jutting) / 2 / per_image);
  const std::string raise = fmt::format("give the cache {:.3g} GB, with data.cache.size_gb and data.cache.folder",
                                        1.01 * static_cast<double>(bytes_) / kUsableShare / kGigabyte);
  plan.cannot_train = {
      fmt::format("it unpacks to {}, in parts of up to {}, and a cache of {} holds too little of that to shuffle {}",
                  in_bytes(bytes_), in_bytes(largest_whole_), in_bytes(cache().limit()),
                  shuffle_buffer_ ? counted(*shuffle_buffer_, "image") + " at a time" : "it all"),
      most_images > 0 && is_all_shards_
          ? fmt::format("set data.shuffle_buffer to at most {}, or {}", most_images, raise)
          : raise};
  return plan;
}

int64_t Stream::block_bytes() const {
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(cache().limit() / 64))), 4 << 10,
                             4 << 20);
}

std::vector<std::pair<int64_t, int64_t>> Stream::ranges_for(const DataFile& file, int64_t offset, int64_t bytes) const {
  if (bytes == 0) return {};
  if (!reads_blocks_) return {{offset, bytes}};
  std::vector<std::pair<int64_t, int64_t>> blocks;
  const int64_t size = block_bytes();
  for (int64_t start = offset / size * size; start < offset + bytes; start += size)
    blocks.emplace_back(start, std::min(size, file.bytes() - start));
  return blocks;
}

std::string_view Stream::read(const DataFile& file, int64_t offset, int64_t bytes, Buffer& buffer) const {
  if (!file.is_remote()) return read_stored(file.path(), buffer, offset, bytes).bytes;
  check_stored_size(bytes);
  char* const out = buffer.hold(bytes);
  for (const auto& [start, size] : ranges_for(file, offset, bytes)) {
    const int64_t from = std::max(start, offset);
    read_exactly(cache().open(entry_of_range(file, start, size)), from - start,
                 std::min(start + size, offset + bytes) - from, out + (from - offset));
  }
  return {out, static_cast<size_t>(bytes)};
}

void Stream::fetch(const DataFile& file, int64_t offset, int64_t bytes) const {
  if (!file.is_remote() || bytes > kMaxImageBytes) return;
  for (const auto& [start, size] : ranges_for(file, offset, bytes)) cache().prepare(entry_of_range(file, start, size));
}

std::pair<int64_t, std::string> Stream::block_at(const DataFile& file, int64_t offset, bool is_kept) const {
  const int64_t size = is_kept ? block_bytes() : 4 << 20;
  const int64_t start = offset / size * size;
  const int64_t bytes = std::min(size, file.bytes() - start);
  if (!is_kept) return {start, file.read(start, bytes)};
  std::string block(bytes, '\0');
  read_exactly(cache().open(entry_of_range(file, start, bytes)), 0, bytes, block.data());
  return {start, std::move(block)};
}

bool Stream::would_hold(const std::vector<DataFile>& files) const {
  int64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.is_remote() ? file.bytes() : 0;
  return bytes == 0 || holds(static_cast<double>(bytes_ + bytes));
}

int64_t Stream::indexing_threads(int64_t bytes_each) const {
  return std::clamp<int64_t>(cache().limit() / std::max<int64_t>(1, bytes_each), 1, kMostIndexingThreads);
}

}  // namespace core
