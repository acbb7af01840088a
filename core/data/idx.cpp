#include "core/data/idx.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "core/data/gzip.hpp"
#include "core/tensors/view.hpp"

namespace core {
namespace {

constexpr int64_t kMaxSide = 16384;
constexpr int64_t kMaxChannels = 1024;
constexpr size_t kMaxUnpackedBytes = size_t{16} << 30;
constexpr size_t kLongestHeader = 20;
constexpr std::string_view kGetAgain = "download or copy the file again";

class IdxFile {
 public:
  IdxFile(const fs::path& path, std::string subject, bool holds_labels)
      : subject_(std::move(subject) + ": " + shown(path)), file_(path), is_packed_(is_gzip(file_.bytes())) {
    read_header(is_packed_ ? unpack(kLongestHeader) : std::string(file_.bytes().substr(0, kLongestHeader)),
                holds_labels);
    if (is_packed_ && size_ > kMaxUnpackedBytes) {
      refuse(fmt::format("unpacks to {} bytes, past the limit of {}", size_, kMaxUnpackedBytes),
             "unpack it with gunzip");
    }
    // A gzip file ends with the size of its last member, which is nearly always its only one.
    if (!is_packed_ || read_trailer(file_.bytes()).size != static_cast<uint32_t>(size_)) load();
  }

  const Shape& extents() const { return extents_; }
  const uint8_t* values() const { return reinterpret_cast<const uint8_t*>(whole().data()) + header_size_; }

  void load() {
    if (is_packed_ && unpacked_.empty()) unpacked_ = unpack(size_ + 1);
    if (whole().size() == size_) return;
    refuse(
        whole().size() < size_
            ? fmt::format("is cut off: it has {} bytes, expected {} for the shape {}", whole().size(), size_, extents_)
            : fmt::format("is longer than the {} bytes expected for the shape {}", size_, extents_),
        kGetAgain);
  }

  uint32_t crc() const {
    if (whole().empty()) return read_trailer(file_.bytes()).crc;
    return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(whole().data()), whole().size()));
  }

 private:
  std::string_view whole() const { return is_packed_ ? std::string_view(unpacked_) : file_.bytes(); }

  [[noreturn]] void refuse(const std::string& text, std::string_view fix) const {
    throw Refusal(Problem{subject_ + " " + text, std::string(fix)});
  }

  std::string unpack(size_t most) const {
    try {
      return gunzip(file_.bytes(), most);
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

  std::string subject_;
  MappedFile file_;
  bool is_packed_;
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

class Idx : public Dataset {
 public:
  Idx(const fs::path& path, const std::string& subject) : path_(path), images_(path, subject, false) {
    for (const fs::path& candidate : label_candidates(path)) {
      std::error_code unreadable;
      if (labels_ || !fs::exists(candidate, unreadable)) continue;
      const int64_t count = labels_.emplace(candidate, subject, true).extents()[0];
      if (count == images_.extents()[0]) continue;
      throw Refusal(Problem{fmt::format("{}: {} has {} labels, expected {}, one for each image", subject,
                                        shown(candidate), count, images_.extents()[0]),
                            "put the labels of these images there, or remove the file"});
    }
  }

  int64_t size() const override { return images_.extents()[0]; }

  ImageShape shape() const override {
    const Shape& extents = images_.extents();
    return {extents[1], extents[2], extents.size() == 4 ? extents[3] : 1};
  }

  std::string why_unlabelled() const override {
    if (labels_) return "";
    const std::vector<fs::path> candidates = label_candidates(path_);
    return candidates.empty() ? "its name lacks the word images, from which that of its labels is made"
                              : fmt::format("there is no {}", shown(candidates[0]));
  }

  std::string identity() const override { return fmt::format("{} images, crc32 {:08x}", size(), images_.crc()); }

  std::vector<fs::path> files() const override {
    std::vector<fs::path> all = label_candidates(path_);
    all.push_back(path_);
    return all;
  }

  void load() override {
    images_.load();
    if (labels_) labels_->load();
  }

  Image image(int64_t index) const override {
    const ImageShape one = shape();
    return {images_.values() + (index * one.height * one.width * one.channels), one};
  }

  int64_t label(int64_t index) const override { return labels_ ? labels_->values()[index] : -1; }
  std::string name(int64_t index) const override { return fmt::format("{}#{}", path_.filename().string(), index); }

 private:
  fs::path path_;
  IdxFile images_;
  std::optional<IdxFile> labels_;
};

}  // namespace

std::unique_ptr<Dataset> open_idx(const fs::path& images, const std::string& subject) {
  try {
    return std::make_unique<Idx>(images, subject);
  } catch (const FileError& error) {
    throw Refusal(
        Problem{subject + ": " + error.what(), "name an IDX file of images, such as train-images-idx3-ubyte.gz"});
  }
}

}  // namespace core
