// What each way of storing images implements. open.cpp lists them; everything else uses them through a Dataset.
#pragma once

#include <optional>

#include "core/data/image.hpp"
#include "core/data/sources/labels.hpp"
#include "core/files/files.hpp"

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
};

class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // Does what is too slow for `check`. After it, the rest may be called from any thread.
  virtual void load() {}

  // The bytes last as long as the source, and until `buffer` is used again. Throws BadImage.
  virtual Stored read(int64_t index, Buffer& buffer) const = 0;

  // The shape of all images, if the source states one. Otherwise some are read before `load`, to see what they are.
  virtual std::optional<ImageShape> shape() const { return std::nullopt; }

  // The same wherever the data lies.
  virtual std::string name(int64_t index) const = 0;

  // For messages: where a user finds the image.
  virtual std::string place(int64_t index) const = 0;

  // A CRC-32 that tells these images from others, wherever they lie, without reading many of them.
  virtual uint32_t checksum() const = 0;

  Contents contents;
};

// A file's bytes, mapped into memory for as long as a copy of this exists.
struct FileBytes {
  fs::path path;
  std::string_view bytes;
  std::shared_ptr<const MappedFile> mapping{};

  static FileBytes map(const fs::path& path);
};

// `text` reads on from the file's name.
[[noreturn]] void refuse_file(const fs::path& path, std::string_view text, std::string_view fix);

uint32_t crc_of(std::string_view bytes, uint32_t so_far = 0);

// These refuse what they cannot open, and may throw FileError.

// Any of those below, by its content.
std::unique_ptr<ImageSource> open_source(const fs::path& path);

// IDX, the format of MNIST: unsigned bytes as [images, height, width] or [images, height, width, channels], plain or
// gzipped. The labels are in the file beside it that has "labels-idx1" in its name for "images-idx3".
std::unique_ptr<ImageSource> open_idx(const FileBytes& file);

}  // namespace core
