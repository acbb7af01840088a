// What each way of storing images implements. registry.hpp lists them; all else uses them through a Dataset.
#pragma once

#include <optional>

#include "core/base/files.hpp"
#include "core/config/keys.hpp"
#include "core/data/image.hpp"
#include "core/data/sources/labels.hpp"
#include "core/data/stream/stream_plan.hpp"

namespace core {

constexpr int64_t kMaxImages = (int64_t{1} << 31) - 1;
constexpr std::string_view kGetAgain = "download or copy the file again";

// What opening a source has found.
struct Contents {
  std::string kind;  // such as "class folders"
  int64_t images = 0;
  std::vector<fs::path> files{};  // and folders, that it lies in
  Labels labels{};
  std::map<std::string, int64_t> passed_over{};  // entries that are no images, by their kind
  std::vector<int64_t> suspects{};               // images that can be seen to be bad without being read
  Names doubts{};                                // what was assumed, each with the key that changes it
  std::vector<int64_t> first_tiles{};            // if the images are tiles: where those of each whole image start
  StreamPlan stream{};
};

class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // Does what is too slow for `check`. After it, the rest may be called from any thread.
  virtual void load() {}

  // Whether `read` must wait for `load`.
  virtual bool needs_load() const { return false; }

  // The bytes last as long as the source, and until `buffer` is used again. Throws BadImage.
  virtual StoredImage read(int64_t index, Buffer& buffer) const = 0;

  // Where the data is streamed: downloads or unpacks the image, so that `read` need not wait.
  virtual void fetch(int64_t /*index*/) const {}

  // The same number for all the images that are cheapest to read together. They are neighbours.
  virtual int64_t shard_of(int64_t index) const { return index; }

  // The image that start-up should look at in place of this one, which may be costly to reach.
  virtual int64_t sample_near(int64_t index) const { return index; }

  // The shape of all images, if the source states one. Otherwise some are read before `load`, to see what they are.
  virtual std::optional<ImageShape> shape() const { return std::nullopt; }

  // The file that holds this image and nothing else, if there is one, so that a part of it can be read.
  virtual std::optional<fs::path> own_file(int64_t /*index*/) const { return std::nullopt; }

  // For messages: where a user finds the image.
  virtual std::string place(int64_t index) const = 0;

  // The same in any source that names this image by the same path.
  virtual std::string location(int64_t index) const { return place(index); }

  // The same wherever the data lies.
  virtual std::string name(int64_t index) const { return fs::path(place(index)).filename(); }

  // A CRC-32 that tells these images from others, wherever they lie, without reading many of them.
  virtual uint32_t checksum() const = 0;

  Contents contents;
  PixelRules rules;
};

// A file's bytes, mapped into memory for as long as a copy of this exists.
struct FileBytes {
  fs::path path;
  std::string_view bytes;
  std::shared_ptr<const MappedFile> mapping{};

  static FileBytes map(const fs::path& path);

  // Of all the bytes if they are few, and else of pieces from all over them.
  uint32_t sampled_crc(uint32_t so_far = 0) const;
};

class DataFile;
class Stream;

// What the images are for.
enum class Split { kAny, kTrain, kTest };

// What the user has named.
struct DataPath {
  fs::path path;                  // a folder, a file or a pattern
  std::vector<fs::path> files{};  // that it stands for; none for a folder
  FileBytes first{};              // of those; only its start if it is remote
  Options options{};              // has the keys of source_keys()
  std::shared_ptr<Stream> stream{};
  std::shared_ptr<const std::vector<DataFile>> remote{};  // the same files, if they are remote
  std::string inner{};                                    // a folder within an archive, which came after a #

  bool is_folder() const { return files.empty(); }
  bool is_file() const { return files.size() == 1; }
};

struct SourceSpec {
  std::string description;  // for messages: "tar shards"

  // Reads little, and refuses nothing.
  bool (*recognises)(const DataPath& data);

  // Refuses what is damaged, and may throw FileError.
  std::unique_ptr<ImageSource> (*open)(const DataPath& data);

  bool reads_urls = false;
};

// `text` reads on from the file's name.
[[noreturn]] void refuse_file(const fs::path& path, std::string_view text, std::string_view fix);

void check_count(const fs::path& path, uint64_t images);

// The first of them that exists.
std::optional<fs::path> first_existing(const std::vector<fs::path>& paths);

uint32_t crc_of(std::string_view bytes, uint32_t so_far = 0);

}  // namespace core
