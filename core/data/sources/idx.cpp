// IDX, the format of MNIST: unsigned bytes as [images, height, width] or [images, height, width, channels], plain or
// gzipped. The labels are in the file beside it that has "labels-idx1" in its name for "images-idx3".
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/base/tensor_view.hpp"
#include "core/data/sources/gzip.hpp"
#include "core/data/sources/source.hpp"

namespace core {
namespace {

constexpr int64_t kMaxSide = 16384;
constexpr size_t kMaxUnpackedBytes = size_t{16} << 30;
constexpr size_t kLongestHeader = 20;

class IdxFile {
 public:
  IdxFile(FileBytes file, bool holds_labels) : file_(std::move(file)), is_packed_(is_gzip(file_.bytes)) {
    read_header(is_packed_ ? unpack(kLongestHeader) : std::string(file_.bytes.substr(0, kLongestHeader)), holds_labels);
    if (is_packed_ && size_ > kMaxUnpackedBytes) {
      refuse(fmt::format("unpacks to {} bytes, past the limit of {}", size_, kMaxUnpackedBytes),
             "unpack it with gunzip");
    }
    // A gzip file ends with the size of its last member, which is nearly always its only one.
    is_one_member_ = is_packed_ && read_trailer(file_.bytes).size == static_cast<uint32_t>(size_);
    if (!is_one_member_) load();
  }

  const Shape& extents() const { return extents_; }
  std::string_view values() const { return whole().substr(header_size_); }

  void load() {
    if (is_packed_ && unpacked_.empty()) unpacked_ = unpack(size_ + 1);
    if (whole().size() == size_) return;
    refuse(
        whole().size() < size_
            ? fmt::format("is cut off: it has {} bytes, expected {} for the shape {}", whole().size(), size_, extents_)
            : fmt::format("is longer than the {} bytes expected for the shape {}", size_, extents_),
        kGetAgain);
  }

  uint32_t crc() const { return is_one_member_ ? read_trailer(file_.bytes).crc : crc_of(whole()); }

 private:
  std::string_view whole() const { return is_packed_ ? std::string_view(unpacked_) : file_.bytes; }

  [[noreturn]] void refuse(const std::string& text, std::string_view fix) const { refuse_file(file_.path, text, fix); }

  std::string unpack(size_t most) const {
    try {
      return gunzip(file_.bytes, most);
    } catch (const GzipError& error) {
      refuse(error.what(), kGetAgain);
    }
  }

  void read_header(const std::string& header, bool holds_labels) {
    const size_t rank = header.size() >= 4 ? static_cast<uint8_t>(header[3]) : 0;
    if (!header.starts_with(std::string_view("\0\0\x08", 3)) || (holds_labels ? rank != 1 : rank != 3 && rank != 4)) {
      refuse(fmt::format("is {}, expected an IDX file of {} as unsigned bytes",
                         header.empty() ? "empty"
                         : rank == 1    ? "a file of labels"
                                        : "of another kind",
                         holds_labels ? "labels" : "images"),
             fmt::format("name a file such as train-{}-ubyte", holds_labels ? "labels-idx1" : "images-idx3"));
    }
    header_size_ = 4 + (4 * rank);
    if (header.size() < header_size_) refuse("is cut off within its header", kGetAgain);
    for (size_t at = 4; at < header_size_; at += 4) {
      int64_t extent = 0;
      for (const char byte : header.substr(at, 4)) extent = (extent << 8) | static_cast<uint8_t>(byte);
      extents_.push_back(extent);
    }
    const Shape limits = {1 << 24, kMaxSide, kMaxSide, kMaxChannels};
    size_t count = 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (extents_[axis] < 1 || extents_[axis] > limits[axis]) {
        refuse(fmt::format("has the shape {}, expected extents from 1 up to the limits {}", extents_, limits),
               kGetAgain);
      }
      count *= static_cast<size_t>(extents_[axis]);
    }
    size_ = header_size_ + count;
  }

  FileBytes file_;
  bool is_packed_;
  bool is_one_member_ = false;
  std::string unpacked_;
  Shape extents_;
  size_t header_size_ = 0;
  size_t size_ = 0;  // that the header promises, itself included
};

// The labels may be packed though the images are not, and the other way round.
std::vector<fs::path> label_candidates(const fs::path& images) {
  std::string name = images.extension() == ".gz" ? images.stem() : images.filename();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return {};
  name.replace(word, std::strlen("images"), "labels");
  if (const size_t kind = name.find("idx", word); kind != std::string::npos && kind + 3 < name.size())
    name[kind + 3] = '1';
  return {images.parent_path() / name, images.parent_path() / (name + ".gz")};
}

Labels read_labels(const std::vector<fs::path>& candidates, int64_t images) {
  if (candidates.empty()) return Labels::none("its name lacks the word images, from which that of its labels is made");
  const std::optional<fs::path> found = first_existing(candidates);
  if (!found) return Labels::none("there is no " + shown(candidates[0]));
  IdxFile file(FileBytes::map(*found), true);
  if (file.extents()[0] != images) {
    refuse_file(*found, fmt::format("has {} labels, expected {}, one for each image", file.extents()[0], images),
                "put the labels of these images there, or remove the file");
  }
  file.load();
  LabelList labels;
  for (const char label : file.values()) labels.add(static_cast<uint8_t>(label));
  return std::move(labels).finish("");
}

class Idx : public ImageSource {
 public:
  explicit Idx(const FileBytes& file) : path_(file.path), images_(file, false) {
    const Shape& extents = images_.extents();
    shape_ = {extents[1], extents[2], extents.size() == 4 ? extents[3] : 1};
    contents = {"an IDX file", extents[0], label_candidates(path_)};
    contents.labels = read_labels(contents.files, contents.images);
    contents.files.push_back(path_);
  }

  void load() override { images_.load(); }
  bool needs_load() const override { return true; }

  StoredImage read(int64_t index, Buffer& /*buffer*/) const override {
    return {images_.values().substr(index * shape_.bytes(), shape_.bytes()), shape_};
  }

  std::optional<ImageShape> shape() const override { return shape_; }
  std::string place(int64_t index) const override { return fmt::format("{}#{}", shown(path_), index); }
  uint32_t checksum() const override { return images_.crc(); }

 private:
  fs::path path_;
  IdxFile images_;
  ImageShape shape_;
};

bool is_idx(const DataPath& data) {
  return data.is_file() && (is_gzip(data.first.bytes) || data.first.bytes.starts_with(std::string_view("\0\0", 2)));
}

}  // namespace

SourceSpec idx_source() {
  return {
      .description = "an IDX file",
      .recognises = is_idx,
      .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> { return std::make_unique<Idx>(data.first); }};
}

}  // namespace core
