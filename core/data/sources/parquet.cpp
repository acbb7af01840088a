// Parquet files with an image file in each row. A row group can only be read whole, so its images are unpacked into the
// cache, one after another, and followed by where each of them ends.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "core/base/shared_library.hpp"
#include "core/data/sources/containers.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/sources/parquet_columns.hpp"
#include "core/data/sources/shard_index.hpp"

namespace core {
namespace {

constexpr size_t kParquetFilesKeptOpen = 16;
constexpr int64_t kLabelReadBytes = 64 << 10;
constexpr size_t kWriteBytes = 1 << 20;

OpenParquet& parquet_module() {
  try {
    static auto* const open =
        reinterpret_cast<OpenParquet*>(load_symbol(install_root() / "lib/sslrun/parquet.so", "sslrun_open_parquet"));
    return *open;
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("it is Parquet, which this build of ssl-run cannot read: {}", error.what()),
                          "install ssl-run with pip, or build it where Apache Arrow's libparquet is installed"});
  }
}

std::unique_ptr<ParquetFile> open_parquet(const DataFile& file, ParquetFile::ReadRange read) {
  std::unique_ptr<ParquetFile> opened;
  parquet_module()(file.bytes(), std::move(read), opened);
  return opened;
}

class ParquetSource : public ImageSource {
 public:
  explicit ParquetSource(const DataPath& data)
      : files_(data_files_of(data)),
        stream_(data.stream),
        image_column_(data.options.has("columns.path") ? data.options.text("columns.path") : ""),
        label_column_(data.options.has("columns.label") ? data.options.text("columns.label") : "") {
    parquet_module();
    contents = {"Parquet", 0, data.files};
    const Indexer indexer{fmt::format("{}\n{}", image_column_, label_column_), [](const DataFile&) { return true; },
                          [this](const DataFile& file) { return index_rows(file); }};
    LabelList labels;
    std::map<std::string, std::string> notes;
    index_files(files_, *stream_, indexer, [&](const DataFile& file, const ShardIndex& index) {
      add(file, index);
      for (const std::string& label : index.labels) labels.add(label);
      if (!notes.contains("why")) notes = index.notes;
    });
    contents.images = names_.size();
    contents.suspects = names_.suspects();
    const int64_t without = labels.first_without();
    contents.labels = std::move(labels).finish(notes.contains("why") ? notes["why"]
                                               : without < 0         ? ""
                                                                     : place_of(without) + " has none");
    contents.labels.fix = notes["fix"];
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const RowGroup& group = group_of(index);
    const Descriptor unpacked = stream_->cache().open(entry_of(group));
    std::array<int64_t, 2> ends{};
    const int64_t rows_after = group.first + group.rows - index;
    read_exactly(unpacked, lseek(unpacked.number(), 0, SEEK_END) - ((rows_after + 1) * int64_t{sizeof(int64_t)}),
                 sizeof ends, reinterpret_cast<char*>(ends.data()));
    const int64_t bytes = ends[1] - ends[0];
    if (bytes <= 0) throw BadImage("has no bytes in the Parquet file, which may hold only its path");
    check_stored_size(bytes);
    char* const out = buffer.hold(bytes);
    read_exactly(unpacked, ends[0], bytes, out);
    return {{out, static_cast<size_t>(bytes)}};
  }

  void fetch(int64_t index) const override { stream_->cache().prepare(entry_of(group_of(index))); }
  int64_t shard_of(int64_t index) const override { return group_of(index).first; }
  int64_t sample_near(int64_t index) const override { return sampled_.near(index); }

  std::string name(int64_t index) const override {
    return fmt::format("{}#{}", group_of(index).file->filename(), names_.name(index));
  }
  std::string place(int64_t index) const override { return place_of(index); }
  uint32_t checksum() const override { return names_.checksum(*this); }

 private:
  struct RowGroup {
    int64_t first;  // its first image's index
    int64_t rows;
    int64_t bytes;
    const DataFile* file;
    int32_t number;
    int32_t column;
  };

  const RowGroup& group_of(int64_t index) const {
    return *std::prev(std::ranges::upper_bound(groups_, index, {}, &RowGroup::first));
  }

  std::string place_of(int64_t index) const {
    return fmt::format("{}#{}", shown(group_of(index).file->path()), names_.name(index));
  }

  void add(const DataFile& file, const ShardIndex& index) {
    const int32_t column = std::stoi(index.notes.at("column"));
    for (int64_t first = names_.size(), number = 0; number < std::ssize(index.part_images); ++number) {
      const int64_t rows = index.part_images[number];
      const int64_t bytes = index.part_bytes[number];
      if (rows == 0) continue;
      groups_.push_back({std::exchange(first, first + rows), rows, bytes, &file, static_cast<int32_t>(number), column});
      stream_->expect_whole(bytes, 3 * bytes);
      sampled_.add(rows, bytes);
    }
    for (size_t row = 0; row < index.names.size(); ++row) names_.add(index.names[row], index.sizes[row]);
    check_count(file.path(), names_.size());
  }

  // The small columns of a row group are neighbours, so one request brings them all.
  ShardIndex index_rows(const DataFile& file) const {
    int64_t start = 0;
    std::string held;
    const auto parquet = open_parquet(file, [&](int64_t offset, int64_t bytes) {
      if (offset < start || bytes > start + std::ssize(held) - offset) {
        held = file.read(offset, std::max(bytes, std::min(kLabelReadBytes, file.bytes() - offset)));
        start = offset;
      }
      return held.substr(offset - start, bytes);
    });
    const ParquetLayout layout = find_layout(file.path(), *parquet, image_column_, label_column_);
    ShardIndex index;
    index.notes = {{"column", std::to_string(layout.images)}};
    if (!layout.labels) index.notes.insert({{"why", layout.why_none}, {"fix", layout.fix}});
    for (int64_t group = 0; group < parquet->row_groups(); ++group) {
      const int64_t rows = index.part_images.emplace_back(parquet->rows(group));
      if (rows < 0 || rows > file.bytes() - std::ssize(index.names))
        throw BadImage("is damaged: it claims more rows than it has bytes");
      const int64_t bytes = std::clamp<int64_t>(parquet->unpacked_bytes(group, layout.images), 0, int64_t{1} << 40);
      index.part_bytes.push_back(bytes + ((rows + 1) * int64_t{sizeof(int64_t)}));
      if (rows > 0) index_group(*parquet, layout, group, index);
    }
    return index;
  }

  static void index_group(const ParquetFile& parquet, const ParquetLayout& layout, int64_t group, ShardIndex& index) {
    const size_t end = index.names.size() + parquet.rows(group);
    const auto add_name = [&](std::optional<std::string_view> path) {
      index.names.push_back(path ? std::string(*path) : fmt::format("row {}", index.names.size()));
    };
    if (layout.names) parquet.read(group, *layout.names, add_name);
    while (index.names.size() < end) add_name(std::nullopt);
    if (layout.labels) {
      parquet.read(group, *layout.labels, [&](std::optional<std::string_view> value) {
        std::string& label = index.labels.emplace_back(value.value_or(""));
        if (layout.classes.empty() || label.empty()) return;
        if (const auto number = static_cast<size_t>(std::stoll(label)); number < layout.classes.size())
          label = layout.classes[number];
      });
    }
    index.labels.resize(end);
    if (parquet.is_known_to_have_nulls(group, layout.images))
      parquet.read(group, layout.images,
                   [&](std::optional<std::string_view> image) { index.sizes.push_back(image ? 1 : 0); });
    index.sizes.resize(end, 1);  // only its bytes would tell an image's size
  }

  std::shared_ptr<const ParquetFile> opened(const DataFile& file) const {
    std::unique_lock lock(mutex_);
    if (const auto found = std::ranges::find(open_, &file, &Opened::first); found != open_.end()) return found->second;
    lock.unlock();
    const std::shared_ptr<const ParquetFile> parquet =
        open_parquet(file, [&file](int64_t offset, int64_t bytes) { return file.read(offset, bytes); });
    lock.lock();
    if (std::ranges::count(open_, &file, &Opened::first) == 0) open_.emplace_back(&file, parquet);
    if (open_.size() > kParquetFilesKeptOpen) open_.pop_front();
    return parquet;
  }

  CacheEntry entry_of(const RowGroup& group) const {
    return {group.file->key_of(fmt::format("rows-{}-{}", group.number, group.column)), group.bytes,
            [this, &group](const Sink& sink) {
              std::vector<int64_t> ends = {0};
              std::string unwritten;
              opened(*group.file)->read(group.number, group.column, [&](std::optional<std::string_view> image) {
                ends.push_back(ends.back() + std::ssize(image.value_or("")));
                unwritten += image.value_or("");
                if (unwritten.size() >= kWriteBytes) sink(std::exchange(unwritten, {}));
              });
              if (std::ssize(ends) != group.rows + 1) throw BadImage("lies in a file that has changed since start-up");
              sink(unwritten.append(reinterpret_cast<const char*>(ends.data()), ends.size() * sizeof(int64_t)));
            }};
  }

  using Opened = std::pair<const DataFile*, std::shared_ptr<const ParquetFile>>;

  const std::vector<DataFile> files_;
  std::shared_ptr<Stream> stream_;
  std::string image_column_;
  std::string label_column_;
  FileTable names_;
  std::vector<RowGroup> groups_;
  SampledParts sampled_;
  mutable std::mutex mutex_;
  mutable std::deque<Opened> open_;
};

}  // namespace

SourceSpec parquet_source() {
  return {.description = "Parquet files",
          .recognises = [](const DataPath& data) { return data.first.bytes.starts_with("PAR1\x15"); },
          .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> {
            return std::make_unique<ParquetSource>(data);
          },
          .reads_urls = true};
}

}  // namespace core
