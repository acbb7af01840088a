// What the sources of one data set share when their images must first be downloaded or unpacked: the cache, and what
// they will ask of it.
#pragma once

#include <mutex>

#include "core/config/keys.hpp"
#include "core/data/image.hpp"
#include "core/data/stream/data_file.hpp"
#include "core/data/stream/disk_cache.hpp"
#include "core/data/stream/stream_plan.hpp"

namespace core {

// Making one touches no disk. While the sources are opened, one thread calls `expect_*`; any thread may call the rest.
class Stream {
 public:
  // `options` has the keys of source_keys().
  explicit Stream(const Options& options);

  double retry_seconds() const { return retry_seconds_; }

  // Both refuse a folder that cannot be written to. Indexes are kept apart, so that the images never push them out.
  const DiskCache& cache() const { return caches().first; }
  const DiskCache& indexes() const { return caches().second; }

  // A remote file that can be read anywhere, or so many bytes of remote images.
  void expect_ranges(int64_t bytes, bool is_shard);

  // A shard or a row group that can only be unpacked whole, which takes so much memory.
  void expect_whole(int64_t bytes, int64_t memory);

  // Once all the sources are open. Refuses a part that is larger than the cache.
  StreamPlan plan(int64_t images);

  // A part of a file, through the cache if the file is remote. It lasts until `buffer` is used again.
  std::string_view read(const DataFile& file, int64_t offset, int64_t bytes, Buffer& buffer) const;
  void fetch(const DataFile& file, int64_t offset, int64_t bytes) const;

  // For one who reads a remote file from its start to its end: the block that holds this byte, and where it starts.
  std::pair<int64_t, std::string> block_at(const DataFile& file, int64_t offset, bool is_kept) const;

  // Whether those blocks are worth keeping, since all these files would fit into the cache.
  bool would_hold(const std::vector<DataFile>& files) const;

  // How many files may be indexed at once, if each puts so much into the cache.
  int64_t indexing_threads(int64_t bytes_each) const;

 private:
  const std::pair<DiskCache, DiskCache>& caches() const;
  bool holds(double bytes) const;
  int64_t block_bytes() const;
  std::vector<std::pair<int64_t, int64_t>> ranges_for(const DataFile& file, int64_t offset, int64_t bytes) const;

  fs::path folder_;
  std::optional<double> size_gb_;
  std::optional<int64_t> shuffle_buffer_;
  double retry_seconds_;
  mutable std::mutex mutex_;
  mutable std::optional<std::pair<DiskCache, DiskCache>> caches_;

  int64_t bytes_ = 0;  // of all that is expected
  int64_t largest_shard_ = 0;
  int64_t largest_whole_ = 0;
  int64_t most_memory_ = 0;
  bool is_all_shards_ = true;
  bool reads_blocks_ = true;  // or else each image's own range
};

}  // namespace core
