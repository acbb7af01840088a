// What a shard or a Parquet file holds. To find that out may take a download, so it is kept in the cache.
#pragma once

#include <functional>

#include "core/data/sources/source.hpp"
#include "core/data/stream/stream.hpp"

namespace core {

struct ShardIndex {
  // For each image.
  Names names;
  Names labels;  // empty where it has none
  std::vector<int64_t> offsets;
  std::vector<int64_t> sizes;

  // For each part that is unpacked on its own.
  std::vector<int64_t> part_images;
  std::vector<int64_t> part_bytes;

  std::map<std::string, int64_t> passed_over;
  std::map<std::string, std::string> notes;  // the source's own
};

struct Indexer {
  std::string settings;  // all that an index depends on, but for its file
  std::function<bool(const DataFile&)> is_costly;
  std::function<ShardIndex(const DataFile&)> make;  // on any thread; a BadImage refuses the file
  int64_t cached_bytes_each = 0;                    // that `make` may put into the cache
};

// Hands over each file's index in turn, and makes the costly ones several at a time. No thread outlasts it.
void index_files(const std::vector<DataFile>& files, const Stream& stream, const Indexer& indexer,
                 const std::function<void(const DataFile&, const ShardIndex&)>& take);

// Start-up looks at a few images. Among parts that must be unpacked whole, it takes those from the first ones alone.
class SampledParts {
 public:
  void add(int64_t images, int64_t bytes) {
    constexpr int64_t kMostBytes = 256 << 20;
    if (bytes_ < kMostBytes || images_ == 0) images_ += images;
    bytes_ += bytes;
  }
  int64_t near(int64_t index) const { return index % images_; }

 private:
  int64_t images_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace core
