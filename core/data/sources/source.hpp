// What each way of storing images implements. open.cpp lists them; everything else uses them through a Dataset.
#pragma once

#include <optional>

#include "core/base/files.hpp"
#include "core/data/image.hpp"
#include "core/data/sources/labels.hpp"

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
  virtual StoredImage read(int64_t index, Buffer& buffer) const = 0;

  // The shape of all images, if the source states one. Otherwise some are read before `load`, to see what they are.
  virtual std::optional<ImageShape> shape() const { return std::nullopt; }

  // For messages: where a user finds the image.
  virtual std::string place(int64_t index) const = 0;

  // The same wherever the data lies.
  virtual std::string name(int64_t index) const { return fs::path(place(index)).filename(); }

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

  // Of all the bytes if they are few, and else of pieces from all over them.
  uint32_t sampled_crc(uint32_t so_far = 0) const;
};

// `text` reads on from the file's name.
[[noreturn]] void refuse_file(const fs::path& path, std::string_view text, std::string_view fix);

void check_count(const fs::path& path, uint64_t images);

// The first of them that exists.
std::optional<fs::path> first_existing(const std::vector<fs::path>& paths);

uint32_t crc_of(std::string_view bytes, uint32_t so_far = 0);

// These refuse what they cannot open, and may throw FileError.

// Any of those below, by its content. The path may be a pattern for shards or batches, such as train-{000..127}.tar.
std::unique_ptr<ImageSource> open_source(const fs::path& path);

// IDX, the format of MNIST: unsigned bytes as [images, height, width] or [images, height, width, channels], plain or
// gzipped. The labels are in the file beside it that has "labels-idx1" in its name for "images-idx3".
std::unique_ptr<ImageSource> open_idx(const FileBytes& file);

// Each sub-folder is a class, unless the folder itself holds as many images as they do on average. It may hold none.
std::unique_ptr<ImageSource> open_folder(const fs::path& folder);

// Paths, one a line, with or without labels; list_text.hpp has the forms.
std::unique_ptr<ImageSource> open_list(const FileBytes& file);

// The binary batches of CIFAR-10 or CIFAR-100.
std::unique_ptr<ImageSource> open_cifar(const std::vector<FileBytes>& batches);

// A NumPy array of images. Its labels are in an array beside it.
std::unique_ptr<ImageSource> open_npy(const FileBytes& file);

// Uncompressed tar files in the WebDataset convention.
std::unique_ptr<ImageSource> open_shards(const std::vector<fs::path>& shards);

// What `data pack` writes; docs/packed-format.md has the bytes.
std::unique_ptr<ImageSource> open_packed(const FileBytes& file);

}  // namespace core
