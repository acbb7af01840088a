// Tar files in the WebDataset convention. A compressed one is unpacked whole into the cache, and read there.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "core/base/shared_library.hpp"
#include "core/data/sources/compression.hpp"
#include "core/data/sources/containers.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/sources/gzip.hpp"
#include "core/data/sources/registry.hpp"
#include "core/data/sources/tar_samples.hpp"

namespace core {
namespace {

constexpr int64_t kCompressedPartBytes = 8 << 20;

bool holds_tar(std::string_view gzip) {
  try {
    return is_gzip(gzip) && starts_as_tar(gunzip(gzip, 512));
  } catch (const GzipError&) {
    return false;
  }
}

// The name may lie: browsers unpack a .tar.gz as they save it, and some tools compress a .tar.
bool is_compressed(const DataFile& file) {
  const std::string start = file.read(0, std::min<int64_t>(file.bytes(), 512));
  const auto starts_with = [&](std::string_view magic) { return start.starts_with(magic); };
  return std::ranges::any_of(
             std::array{"\x1f\x8b", "BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18", "\x50\x2a\x4d\x18"},
             starts_with) &&
         !starts_as_tar(start);
}

CacheEntry unpacked(const DataFile& file, int64_t bytes) {
  return {file.key_of("tar"), bytes, [&file](const Sink& sink) {
            static auto* const decompress = reinterpret_cast<Decompress*>(
                load_symbol(install_root() / "lib/sslrun/decompress.so", "sslrun_decompress"));
            std::string part;
            int64_t offset = 0;
            const auto next = [&]() -> std::string_view {
              part = file.read(offset, std::min(kCompressedPartBytes, file.bytes() - offset));
              offset += std::ssize(part);
              return part;
            };
            decompress(next, sink);
          }};
}

class Shards : public ImageSource {
 public:
  Shards(std::vector<DataFile> shards, const DataPath& data)
      : shards_(std::move(shards)), stream_(data.stream), sample_rules_(data.options) {
    contents = {"tar shards"};
    index_all();
    check_count(shards_.at(0).path(), files_.size());
    contents.images = files_.size();
    contents.suspects = files_.suspects();
    if (notes_.contains(kFirstFurtherImage) && !data.options.has("sample_name"))
      contents.doubts.push_back(doubt_of_dots());
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const size_t shard = number_of_shard(index);
    const int64_t bytes = files_.bytes(index);
    if (unpacked_bytes_[shard] == 0) return {stream_->read(shards_[shard], offsets_[index], bytes, buffer)};
    check_stored_size(bytes);
    char* const out = buffer.hold(bytes);
    read_exactly(stream_->cache().open(unpacked(shards_[shard], unpacked_bytes_[shard])), offsets_[index], bytes, out);
    return {{out, static_cast<size_t>(bytes)}};
  }

  void fetch(int64_t index) const override {
    const size_t shard = number_of_shard(index);
    if (unpacked_bytes_[shard] == 0) return stream_->fetch(shards_[shard], offsets_[index], files_.bytes(index));
    stream_->cache().prepare(unpacked(shards_[shard], unpacked_bytes_[shard]));
  }

  int64_t shard_of(int64_t index) const override { return firsts_[number_of_shard(index)]; }
  int64_t sample_near(int64_t index) const override { return sampled_.near(index); }

  std::string name(int64_t index) const override {
    return fmt::format("{}#{}", shards_[number_of_shard(index)].filename(), files_.name(index));
  }
  std::string place(int64_t index) const override { return place_of(index); }
  uint32_t checksum() const override { return files_.checksum(*this); }

 private:
  size_t number_of_shard(int64_t index) const { return std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1; }

  std::string place_of(int64_t index) const {
    return fmt::format("{}#{}", shown(shards_[number_of_shard(index)].path()), files_.name(index));
  }

  std::string doubt_of_dots() const {
    return fmt::format(
        "files whose names agree up to the first dot are one sample, whose first image is used. That leaves out {}, "
        "such as {}. Set data.sample_name to last_dot to use them all, or to first_dot to accept this",
        counted(contents.passed_over.at(kFurtherImage), "image"), notes_.at(kFirstFurtherImage));
  }

  void index_all() {
    int64_t largest = 0;
    for (const DataFile& shard : shards_) {
      contents.files.emplace_back(shard.path());
      largest = std::max(largest, shard.bytes());
    }
    const Indexer indexer{
        sample_rules_.described(), [](const DataFile& file) { return file.is_remote() || is_compressed(file); },
        [this, is_kept = stream_->would_hold(shards_)](const DataFile& file) { return index_shard(file, is_kept); },
        4 * largest};
    LabelList labels;
    index_files(shards_, *stream_, indexer, [&](const DataFile& file, const ShardIndex& index) {
      add(file, index);
      for (const std::string& label : index.labels) labels.add(label);
    });
    const int64_t without = labels.first_without();
    contents.labels = std::move(labels).finish(without < 0 ? "" : place_of(without) + " " + sample_rules_.lacks());
    if (without >= 0 && notes_.contains(kStrayLabel)) {
      contents.labels.fix =
          fmt::format("name each {} like its image up to the first dot, and put it next to it, as tar --sort=name does",
                      sample_rules_.extension);
    } else if (contents.labels.classes.empty() && notes_.contains(kOtherLabelMember)) {
      contents.labels.fix = "if the labels are in other members, set data.label_member to " + notes_[kOtherLabelMember];
    }
  }

  void add(const DataFile& file, const ShardIndex& index) {
    firsts_.push_back(files_.size());
    for (size_t i = 0; i < index.names.size(); ++i) files_.add(index.names[i], index.sizes[i]);
    offsets_.insert(offsets_.end(), index.offsets.begin(), index.offsets.end());
    for (const auto& [kind, count] : index.passed_over) contents.passed_over[kind] += count;
    notes_.insert(index.notes.begin(), index.notes.end());
    const int64_t unpacked_bytes = unpacked_bytes_.emplace_back(index.part_bytes.empty() ? 0 : index.part_bytes[0]);
    sampled_.add(std::ssize(index.names), unpacked_bytes);
    if (index.names.empty()) return;
    if (unpacked_bytes > 0) {
      stream_->expect_whole(unpacked_bytes, 4 * kCompressedPartBytes);
    } else if (file.is_remote()) {
      stream_->expect_ranges(file.bytes(), /*is_shard=*/true);
    }
  }

  ShardIndex index_shard(const DataFile& file, bool is_kept) const {
    const bool is_packed = is_compressed(file);
    if (file.is_remote() && !is_packed) return index_remote(file, is_kept);
    const Descriptor tar =
        is_packed ? stream_->cache().open(unpacked(file, 0)) : Descriptor(file.path(), O_RDONLY | O_NONBLOCK);
    std::string part;
    const ReadAt read = [&](int64_t offset, int64_t bytes) -> std::string_view {
      part.resize(static_cast<size_t>(bytes));
      read_exactly(tar, offset, bytes, part.data());
      return part;
    };
    const int64_t size = lseek(tar.number(), 0, SEEK_END);
    ShardIndex index = index_tar(file.path(), size, read, sample_rules_);
    if (is_packed) index.part_bytes = {size};
    return index;
  }

  ShardIndex index_remote(const DataFile& file, bool is_kept) const {
    int64_t start = 0;
    std::string block;
    std::string part;
    const ReadAt read = [&](int64_t offset, int64_t bytes) -> std::string_view {
      for (part.clear(); std::ssize(part) < bytes;) {
        const int64_t at = offset + std::ssize(part);
        if (at < start || at >= start + std::ssize(block))
          std::tie(start, block) = stream_->block_at(file, at, is_kept);
        part.append(block, at - start, bytes - part.size());
      }
      return part;
    };
    return index_tar(file.path(), file.bytes(), read, sample_rules_);
  }

  std::vector<DataFile> shards_;
  std::shared_ptr<Stream> stream_;
  SampleRules sample_rules_;
  std::map<std::string, std::string> notes_;
  FileTable files_;
  std::deque<int64_t> offsets_;
  std::vector<int64_t> firsts_;          // the index of each shard's first image
  std::vector<int64_t> unpacked_bytes_;  // of each shard; 0 unless it is compressed
  SampledParts sampled_;
};

// Every folder is asked, and one may hold a million images, so no path is made of each name.
std::vector<fs::path> shards_in(const fs::path& folder) {
  std::vector<fs::path> shards;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    if (extension_of(entry->d_name) == ".tar" && !is_hidden(entry->d_name)) shards.push_back(folder / entry->d_name);
  }
  std::ranges::sort(shards);
  return shards;
}

bool has_shards(const DataPath& data) {
  if (data.is_folder()) return !shards_in(data.path).empty();
  return starts_as_tar(data.first.bytes) || container_named(data.first.path.native()) == Container::kTar ||
         holds_tar(data.first.bytes);
}

// Such a folder has always stood for all its plain shards, and for no others.
void add_doubts_of_folder(const fs::path& folder, Names& doubts) {
  Names plain;
  Names compressed;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_hidden(name) || container_named(name) != Container::kTar) continue;
    (extension_of(name) == ".tar" ? plain : compressed).push_back(name);
  }
  std::ranges::sort(compressed);
  if (!compressed.empty()) doubts.push_back(doubt_of_left_out(compressed));
  if (const Names splits = splits_named_in(plain); splits.size() > 1)
    doubts.push_back(
        fmt::format("all its shards are read, though they are named for the splits {}. To choose, name the "
                    "files by a pattern",
                    listed(splits)));
}

// A folder of images often still holds the archives that they came from.
std::unique_ptr<ImageSource> open_shards(const DataPath& data) {
  if (!data.is_folder()) return std::make_unique<Shards>(data_files_of(data), data);
  std::unique_ptr<ImageSource> folder = folder_source().open(data);
  const auto tars = folder->contents.passed_over.find(".tar");
  if (tars == folder->contents.passed_over.end() || tars->second <= folder->contents.images) return folder;
  const std::vector<fs::path> shards = shards_in(data.path);
  auto opened = std::make_unique<Shards>(std::vector<DataFile>(shards.begin(), shards.end()), data);
  add_doubts_of_folder(data.path, opened->contents.doubts);
  return opened;
}

}  // namespace

SourceSpec shards_source() {
  return {.description = "tar shards", .recognises = has_shards, .open = open_shards, .reads_urls = true};
}

}  // namespace core
