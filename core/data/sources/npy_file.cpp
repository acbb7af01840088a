#include "core/data/sources/npy_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "core/data/bytes.hpp"

namespace core {
namespace {

// Nothing if it is not a whole number.
std::optional<int64_t> whole_number_at(const NpyArray& array, int64_t index) {
  const auto item = [&]<class T>(T) {
    return number_at<T>(array.values, index * array.item_bytes, array.is_big_endian);
  };
  const bool is_signed = array.kind == 'i';
  if (array.kind == 'f') {
    const double value = array.item_bytes == 8   ? std::bit_cast<double>(item(uint64_t{}))
                         : array.item_bytes == 4 ? std::bit_cast<float>(item(uint32_t{}))
                                                 : NAN;
    return std::abs(value) < 0x1p53 && value == std::floor(value) ? std::optional(static_cast<int64_t>(value))
                                                                  : std::nullopt;
  }
  switch (array.item_bytes) {
    case 1: return is_signed ? int64_t{item(int8_t{})} : item(uint8_t{});
    case 2: return is_signed ? int64_t{item(int16_t{})} : item(uint16_t{});
    case 4: return is_signed ? int64_t{item(int32_t{})} : item(uint32_t{});
    default: return item(int64_t{});
  }
}

}  // namespace

NpyArray parse_npy(const FileBytes& file) {
  try {
    return parse_npy(file.bytes);
  } catch (const BadArray& bad) {
    refuse_file(file.path, bad.what(), bad.fix.empty() ? kGetAgain : bad.fix);
  }
}

Labels read_npy_labels(const FileBytes& file, int64_t images) {
  const NpyArray array = parse_npy(file);
  if (array.extents != std::vector{images} && array.extents != std::vector<int64_t>{images, 1}) {
    return Labels::none(fmt::format("{} has the shape {}, expected [{}], one number for each image", shown(file.path),
                                    array.extents, images));
  }
  LabelList labels;
  for (int64_t index = 0; index < images; ++index) {
    const std::optional<int64_t> label = whole_number_at(array, index);
    if (!label) return Labels::none(fmt::format("item {} of {} is not a whole number", index, shown(file.path)));
    labels.add(*label);
  }
  const int64_t without = labels.first_without();
  return std::move(labels).finish(fmt::format("item {} of {} is negative", without, shown(file.path)));
}

}  // namespace core
