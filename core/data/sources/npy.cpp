// A NumPy array of images. Its labels are in an array beside it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "core/data/sources/npy_file.hpp"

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

NpyArray array_of_images(const FileBytes& file) {
  NpyArray array = parse_npy(file);
  if (array.extents.size() != 3 && array.extents.size() != 4) {
    refuse_file(
        file.path,
        fmt::format(
            "has the shape {}, expected [images, height, width], with channels after the first or last if at all",
            array.extents),
        "reshape it, and save it again; if it is one image, name the folder that holds them all");
  }
  check_count(file.path, array.extents[0]);
  return array;
}

class Npy : public ImageSource {
 public:
  explicit Npy(const FileBytes& file) : file_(file), images_(array_of_images(file)) {
    try {
      check_limits(images_.shape());
    } catch (const BadImage& bad) {
      refuse_file(file_.path, fmt::format("holds images of which each {}", bad.what()), "cut them into smaller ones");
    }
    contents = {"a .npy array", images_.size(), label_arrays_beside(file.path)};
    const std::optional<fs::path> labels = first_existing(contents.files);
    contents.labels = labels ? read_npy_labels(FileBytes::map(*labels), contents.images)
                             : Labels::none("there is no " + shown(contents.files[0]));
    contents.files.push_back(file.path);
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const ImageShape& shape = images_.shape();
    const Image image = images_.read(index, {0, 0, shape.width, shape.height}, buffer).image;
    return {{static_cast<const char*>(image.pixels), static_cast<size_t>(shape.bytes())}, shape};
  }

  std::optional<ImageShape> shape() const override { return images_.shape(); }
  std::string place(int64_t index) const override { return fmt::format("{}#{}", shown(file_.path), index); }
  uint32_t checksum() const override { return file_.sampled_crc(); }

 private:
  FileBytes file_;
  NpyImages images_;
};

}  // namespace

SourceSpec npy_source() {
  return {
      .description = "a .npy array",
      .recognises = [](const DataPath& data) { return data.is_file() && data.first.bytes.starts_with(kNpyMagic); },
      .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> { return std::make_unique<Npy>(data.first); }};
}

}  // namespace core
