// What `data pack` writes.
#include <fmt/format.h>

#include <cstring>

#include "core/data/bytes.hpp"
#include "core/data/sources/packed_format.hpp"

namespace core {
namespace {

template <class Record>
Record record_at(std::string_view bytes, uint64_t at) {
  Record record;
  std::memcpy(&record, bytes.data() + at, sizeof record);
  return record;
}

ImageShape shape_of(const PackedImage& image) {
  if (image.channels == 0) return {};
  return {image.height, image.width, image.channels, static_cast<Depth>(image.depth)};
}

bool has_sound_shape(const PackedImage& image) {
  if (image.channels == 0) return true;
  if (image.depth != 1 && image.depth != 2 && image.depth != 4) return false;
  try {
    check_limits(shape_of(image));
  } catch (const BadImage&) {
    return false;
  }
  return shape_of(image).bytes() == image.bytes;
}

// All of the table is checked when it is opened, and each image's bytes when they are read.
class PackedSource : public ImageSource {
 public:
  explicit PackedSource(const FileBytes& file) : file_(file) {
    read_header();
    contents = {"a packed file", header_.images, {file.path}};
    const uint64_t classes_at = header_.table_at + (uint64_t{header_.images} * sizeof(PackedImage));
    text_ = file.bytes.substr(classes_at + (uint64_t{header_.classes} * sizeof(PackedText)));
    Names classes;
    uint64_t class_bytes = 0;
    for (uint64_t i = 0; i < header_.classes; ++i) {
      const auto name = record_at<PackedText>(file.bytes, classes_at + (i * sizeof(PackedText)));
      require(holds(name) && (class_bytes += name.bytes) <= text_.size(), "a class's name lies outside the text");
      classes.emplace_back(text_of(name));
    }
    LabelList labels;
    for (int64_t index = 0; index < contents.images; ++index) {
      const PackedImage image = image_at(index);
      require(image.at % kPackedAlignment == 0 && lies_within(file.bytes, image.at, image.bytes) && holds(image.name),
              "an image lies outside the file");
      require(has_sound_shape(image), "an image's shape does not fit its bytes");
      require(image.label >= kNoLabel && image.label < std::ssize(classes), "a label has no class");
      labels.add(image.label == kNoLabel ? std::string_view() : classes[image.label]);
    }
    contents.labels = std::move(labels).finish("the data that was packed had none, or not for every image");
  }

  StoredImage read(int64_t index, Buffer& /*buffer*/) const override {
    const PackedImage image = image_at(index);
    const std::string_view bytes = file_.bytes.substr(image.at, image.bytes);
    if (crc_of(bytes) != image.crc) throw BadImage("is damaged: its bytes do not match their checksum");
    return {bytes, shape_of(image)};
  }

  std::string name(int64_t index) const override { return std::string(text_of(image_at(index).name)); }
  std::string place(int64_t index) const override { return fmt::format("{}#{}", shown(file_.path), name(index)); }
  uint32_t checksum() const override { return header_.identity; }

 private:
  void require(bool holds, std::string_view otherwise) const {
    if (!holds)
      refuse_file(file_.path, fmt::format("is damaged: {}", otherwise), "copy it again, or pack the images again");
  }

  void read_header() {
    const std::string_view bytes = file_.bytes;
    if (bytes.size() < sizeof header_) refuse_file(file_.path, "is cut off within its header", kGetAgain);
    header_ = record_at<PackedHeader>(bytes, 0);
    if (header_.version != kPackedVersion) {
      refuse_file(file_.path,
                  fmt::format("is a packed file of version {}, expected {}", header_.version, kPackedVersion),
                  "use a newer ssl-run, or pack the images again with this one");
    }
    if (header_.file_bytes > bytes.size())
      refuse_file(file_.path, fmt::format("is cut off: it has {} bytes, expected {}", bytes.size(), header_.file_bytes),
                  kGetAgain);
    require(header_.file_bytes == bytes.size(), "it is longer than its header says");
    const uint64_t table_bytes =
        (uint64_t{header_.images} * sizeof(PackedImage)) + (uint64_t{header_.classes} * sizeof(PackedText));
    require(lies_within(bytes, header_.table_at, table_bytes), "its table lies outside the file");
    require(crc_of(bytes.substr(header_.table_at), crc_of_fields(header_)) == header_.crc,
            "its table does not match its checksum");
    check_count(file_.path, header_.images);
  }

  PackedImage image_at(int64_t index) const {
    return record_at<PackedImage>(file_.bytes, header_.table_at + (index * sizeof(PackedImage)));
  }
  bool holds(const PackedText& text) const { return lies_within(text_, text.at, text.bytes); }
  std::string_view text_of(const PackedText& text) const { return text_.substr(text.at, text.bytes); }

  FileBytes file_;
  PackedHeader header_{};
  std::string_view text_;
};

}  // namespace

SourceSpec packed_source() {
  return {
      .description = "a packed file",
      .recognises = [](const DataPath& data) { return data.is_file() && data.first.bytes.starts_with(kPackedMagic); },
      .open = [](const DataPath& data) -> std::unique_ptr<ImageSource> {
        return std::make_unique<PackedSource>(data.first);
      }};
}

}  // namespace core
