// A NumPy array of images. Its labels are in an array beside it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/data/sources/npy_array.hpp"

namespace core {
namespace {

// train_images.npy has train_labels.npy, x_train.npy has y_train.npy, and any NAME.npy may have NAME_labels.npy.
std::vector<fs::path> label_arrays_beside(const fs::path& images) {
  std::string stem = images.stem();
  Names stems = {stem + "_labels", stem + "-labels", stem + ".labels"};
  if (const size_t word = stem.rfind("images"); word != std::string::npos) {
    stems.insert(stems.begin(), stem.replace(word, std::strlen("images"), "labels"));
  } else if (const std::string padded = "_" + stem + "_"; padded.starts_with("_x_") || padded.starts_with("_X_")) {
    stems.insert(stems.begin(), "y" + stem.substr(1));
  } else if (padded.ends_with("_x_") || padded.ends_with("_X_")) {
    stems.insert(stems.begin(), stem.substr(0, stem.size() - 1) + "y");
  }
  std::vector<fs::path> paths;
  for (const std::string& each : stems) paths.push_back(images.parent_path() / (each + ".npy"));
  return paths;
}

// The two sides of a square image are equal. If that does not tell, the channels are the shorter end.
bool has_channels_first(const std::vector<int64_t>& extents) {
  if ((extents[1] == extents[2]) != (extents[2] == extents[3]) && std::min(extents[1], extents[3]) > 4)
    return extents[2] == extents[3];
  return extents[1] < extents[3];
}

class Npy : public ImageSource {
 public:
  explicit Npy(const FileBytes& file) : file_(file), array_(parse_npy(file)) {
    lay_out();
    contents = {"a .npy array", array_.extents[0], label_arrays_beside(file.path)};
    const std::optional<fs::path> labels = first_existing(contents.files);
    contents.labels = labels ? read_npy_labels(FileBytes::map(*labels), contents.images)
                             : Labels::none("there is no " + shown(contents.files[0]));
    contents.files.push_back(file.path);
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const char* const image = array_.values.data() + (index * array_.strides[0]);
    const auto size = static_cast<size_t>(shape_.bytes());
    if (is_ready_) return {{image, size}, shape_};
    char* const pixels = buffer.hold(shape_.bytes());
    with_type_of(shape_.depth, [&]<class T>(T) { gather<sizeof(T)>(image, pixels); });
    return {{pixels, size}, shape_};
  }

  std::optional<ImageShape> shape() const override { return shape_; }
  std::string place(int64_t index) const override { return fmt::format("{}#{}", shown(file_.path), index); }
  uint32_t checksum() const override { return file_.sampled_crc(); }

 private:
  void lay_out() {
    const std::string type = array_.type_name();
    if (type != "uint8" && type != "uint16" && type != "float32") {
      refuse_file(file_.path, fmt::format("holds {}, expected uint8, uint16 or float32", type),
                  "convert it, as in numpy.save(path, array.astype('float32'))");
    }
    std::vector<int64_t> extents = array_.extents;
    if (extents.size() != 3 && extents.size() != 4) {
      refuse_file(
          file_.path,
          fmt::format(
              "has the shape {}, expected [images, height, width], with channels after the first or last if at all",
              extents),
          "reshape it, and save it again");
    }
    check_count(file_.path, extents[0]);
    strides_ = array_.strides;
    if (extents.size() == 3) {
      extents.push_back(1);
      strides_.push_back(array_.item_bytes);
    } else if (has_channels_first(extents)) {
      std::rotate(extents.begin() + 1, extents.begin() + 2, extents.end());
      std::rotate(strides_.begin() + 1, strides_.begin() + 2, strides_.end());
    }
    shape_ = {extents[1], extents[2], extents[3], static_cast<Depth>(array_.item_bytes)};
    try {
      check_limits(shape_);
    } catch (const BadImage& bad) {
      refuse_file(file_.path, fmt::format("holds images of which each {}", bad.what()), "cut them into smaller ones");
    }
    is_ready_ = strides_ == std::vector{shape_.bytes(), shape_.row_bytes(), shape_.pixel_bytes(), array_.item_bytes} &&
                !array_.is_big_endian && reinterpret_cast<uintptr_t>(array_.values.data()) % array_.item_bytes == 0;
  }

  template <size_t kItemBytes>
  void gather(const char* image, char* out) const {
    const auto [down, across, deep] = std::tuple(strides_[1], strides_[2], strides_[3]);
    const ImageShape shape = shape_;
    const bool swaps = array_.is_big_endian;
    for (int64_t y = 0; y < shape.height; ++y) {
      for (int64_t x = 0; x < shape.width; ++x) {
        for (int64_t channel = 0; channel < shape.channels; ++channel, out += kItemBytes) {
          std::memcpy(out, image + (y * down) + (x * across) + (channel * deep), kItemBytes);
          if (swaps) std::reverse(out, out + kItemBytes);
        }
      }
    }
  }

  FileBytes file_;
  NpyArray array_;
  ImageShape shape_;
  std::vector<int64_t> strides_;  // of [images, height, width, channels]
  bool is_ready_ = false;         // an image's bytes can be used where they lie
};

}  // namespace

SourceSpec npy_source() {
  return {
      .description = "a .npy array",
      .recognises = [](const DataPath& data) { return data.is_file() && data.first.bytes.starts_with(kNpyMagic); },
      .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> { return std::make_unique<Npy>(data.first); }};
}

}  // namespace core
