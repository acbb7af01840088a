#include "core/data/sources/cifar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/data/sources/file_pattern.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/sources/tar.hpp"

namespace core {
namespace {

constexpr ImageShape kShape{32, 32, 3};
constexpr int64_t kArea = 1024;
constexpr size_t kMaxNamesBytes = 1 << 16;

// A record is its labels, of which the last is the finest, and then a plane each of red, green and blue.
struct Variant {
  const char* name;
  size_t label_bytes;
  size_t classes;
  const char* names_file;

  size_t record_bytes() const { return label_bytes + (3 * kArea); }
};

constexpr Variant kTen{"CIFAR-10 batches", 1, 10, "batches.meta.txt"};
constexpr Variant kHundred{"CIFAR-100 batches", 2, 100, "fine_label_names.txt"};

const Variant& variant_of(const FileBytes& batch) {
  const bool fits_ten = batch.bytes.size() % kTen.record_bytes() == 0;
  const bool fits_hundred = batch.bytes.size() % kHundred.record_bytes() == 0;
  if (batch.bytes.empty() || (!fits_ten && !fits_hundred)) {
    refuse_file(batch.path,
                fmt::format("is cut off, or is no CIFAR batch: it has {} bytes, expected a multiple of {} or {}",
                            batch.bytes.size(), kTen.record_bytes(), kHundred.record_bytes()),
                kGetAgain);
  }
  return fits_ten ? kTen : kHundred;
}

// The names beside the batches, so that they match those of a folder, or else numbers.
Names class_names(const fs::path& folder, const Variant& variant) {
  Names names;
  if (const std::optional<fs::path> file = first_existing({folder / variant.names_file})) {
    std::istringstream text(read_file(*file, kMaxNamesBytes));
    for (std::string name; text >> name;) names.push_back(name);
  }
  if (names.size() == variant.classes) return names;
  names.clear();
  while (names.size() < variant.classes) names.push_back(std::to_string(names.size()));
  return names;
}

class Cifar : public ImageSource {
 public:
  explicit Cifar(const std::vector<FileBytes>& batches) : batches_(batches), variant_(variant_of(batches.at(0))) {
    contents = {variant_.name};
    const Names names = class_names(batches[0].path.parent_path(), variant_);
    LabelList labels;
    for (const FileBytes& batch : batches) {
      if (&variant_of(batch) != &variant_)
        refuse_file(batch.path, fmt::format("is not one of the {} before it", variant_.name),
                    "name batches of one kind");
      firsts_.push_back(contents.images);
      contents.files.push_back(batch.path);
      for (size_t at = 0; at < batch.bytes.size(); at += variant_.record_bytes(), ++contents.images) {
        const auto label = static_cast<uint8_t>(batch.bytes[at + variant_.label_bytes - 1]);
        if (label >= variant_.classes) {
          refuse_file(batch.path,
                      fmt::format("is damaged, or is no CIFAR batch: record {} has the label {}, expected one below {}",
                                  at / variant_.record_bytes(), label, variant_.classes),
                      kGetAgain);
        }
        labels.add(names[label]);
      }
    }
    check_count(batches[0].path, contents.images);
    contents.labels = std::move(labels).finish("a class is named with a negative number");
  }

  StoredImage read(int64_t index, Buffer& buffer) const override {
    const auto [batch, record] = locate(index);
    const char* const planes = batch->bytes.data() + (record * variant_.record_bytes()) + variant_.label_bytes;
    char* const pixels = buffer.hold(kShape.bytes());
    for (int64_t i = 0; i < kArea; ++i) {
      for (int64_t channel = 0; channel < 3; ++channel) pixels[(3 * i) + channel] = planes[(channel * kArea) + i];
    }
    return {{pixels, 3 * kArea}, kShape};
  }

  std::optional<ImageShape> shape() const override { return kShape; }

  std::string place(int64_t index) const override {
    const auto [batch, record] = locate(index);
    return fmt::format("{}#{}", shown(batch->path), record);
  }

  uint32_t checksum() const override {
    uint32_t crc = 0;
    for (const FileBytes& batch : batches_) crc = batch.sampled_crc(crc);
    return crc;
  }

 private:
  std::pair<const FileBytes*, int64_t> locate(int64_t index) const {
    const auto batch = std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1;
    return {&batches_[batch], index - firsts_[batch]};
  }

  std::vector<FileBytes> batches_;
  const Variant& variant_;
  std::vector<int64_t> firsts_;  // the index of each batch's first image
};

// The training batches, if it is the folder that CIFAR's archive unpacks to.
std::vector<fs::path> batches_in(const fs::path& folder) {
  if (first_existing({folder / "data_batch_1.bin"})) return expand_pattern(folder / "data_batch_{1..5}.bin");
  if (first_existing({folder / "train.bin"}) && first_existing({folder / kHundred.names_file}))
    return {folder / "train.bin"};
  return {};
}

// A batch has no signature.
bool is_cifar(const DataPath& data) {
  if (data.is_folder()) return !batches_in(data.path).empty();
  return extension_of(data.first.path.native()) == ".bin" && !starts_as_tar(data.first.bytes);
}

std::unique_ptr<ImageSource> open_batches(const DataPath& data) {
  std::vector<FileBytes> batches;
  std::ranges::transform(data.is_folder() ? batches_in(data.path) : data.files, std::back_inserter(batches),
                         FileBytes::map);
  return open_cifar(batches);
}

}  // namespace

SourceSpec cifar_source() { return {.description = "CIFAR batches", .recognises = is_cifar, .open = open_batches}; }

std::unique_ptr<ImageSource> open_cifar(const std::vector<FileBytes>& batches) {
  return std::make_unique<Cifar>(batches);
}

}  // namespace core
