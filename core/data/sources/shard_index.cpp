#include "core/data/sources/shard_index.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>

#include "core/base/json.hpp"
#include "core/base/progress.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {
namespace {

constexpr const char* kIndexVersion = "1";  // to be raised when an index of the same file would come out otherwise

std::string encoded(const ShardIndex& index) {
  std::string bytes;
  Json::to_cbor(Json::array({index.names, index.labels, index.offsets, index.sizes, index.part_images, index.part_bytes,
                             index.passed_over, index.notes}),
                bytes);
  return bytes;
}

ShardIndex decoded(const Descriptor& file) {
  std::string bytes(lseek(file.number(), 0, SEEK_END), '\0');
  read_exactly(file, 0, std::ssize(bytes), bytes.data());
  const Json all = Json::from_cbor(bytes);
  return {all.at(0), all.at(1), all.at(2), all.at(3), all.at(4), all.at(5), all.at(6), all.at(7)};
}

ShardIndex index_of(const DataFile& file, const Stream& stream, const Indexer& indexer) {
  try {
    if (!indexer.is_costly(file)) return indexer.make(file);
    return decoded(stream.indexes().open({file.key_of(short_digest(kIndexVersion + indexer.settings)), 0,
                                          [&](const Sink& sink) { sink(encoded(indexer.make(file))); }}));
  } catch (const BadImage& bad) {
    refuse_file(file.path(), bad.what(), kGetAgain);
  } catch (const PastCacheSize& error) {
    refuse_file(file.path(), fmt::format("cannot be unpacked: {}", error.what()),
                "raise data.cache.size_gb, or split it into smaller shards");
  } catch (const Json::exception&) {
    refuse_file(file.path(), "has a damaged index in the cache", "remove the folder indexes/ of data.cache.folder");
  }
}

}  // namespace

void index_files(const std::vector<DataFile>& files, const Stream& stream, const Indexer& indexer,
                 const std::function<void(const DataFile&, const ShardIndex&)>& take) {
  const bool is_costly = std::ranges::any_of(files, indexer.is_costly);
  const int64_t at_once = is_costly ? stream.indexing_threads(indexer.cached_bytes_each) : 1;
  std::atomic<bool> has_failed = false;
  std::deque<std::future<ShardIndex>> under_way;
  const auto index = [&](const DataFile* file) {
    const CancelRequests cancel(has_failed);
    return index_of(*file, stream, indexer);
  };
  Progress progress("indexing", std::ssize(files), "file");
  const Clock::time_point began = Clock::now();
  try {
    for (size_t started = 0; const DataFile& file : files) {
      while (started < files.size() && std::ssize(under_way) < at_once)
        under_way.push_back(
            std::async(is_costly ? std::launch::async : std::launch::deferred, index, &files[started++]));
      take(file, under_way.front().get());
      under_way.pop_front();
      if (is_costly) progress.advance(1);
    }
  } catch (...) {
    has_failed = true;
    throw;
  }
  if (is_costly && seconds_since(began) > 0.1) progress.finish();
}

}  // namespace core
