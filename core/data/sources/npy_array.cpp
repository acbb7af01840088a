#include "core/data/sources/npy_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/data/bytes.hpp"

namespace core {
namespace {

constexpr size_t kMaxAxes = 32;
constexpr std::string_view kSaveAgain = "save it again with numpy.save";

// The header is a Python dict, as in {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. This gives what
// follows a key.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(" :", header.find(':', header.find(key)));
  return header.substr(std::min(start, header.size()));
}

bool read_type(std::string_view text, NpyArray& array) {
  if (text.size() < 5 || text[0] != text[4] || std::string_view("uifb").find(text[2]) == std::string_view::npos)
    return false;
  array.is_big_endian = text[1] == '>';
  array.kind = text[2];
  array.item_bytes = text[3] - '0';
  return text[3] == '1' || text[3] == '2' || text[3] == '4' || text[3] == '8';
}

bool read_extents(std::string_view text, std::vector<int64_t>& extents) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) return false;
  text = text.substr(1, text.find(')') - 1);
  for (size_t at = 0; (at = text.find_first_not_of(" ,L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), extents.emplace_back());
    if (error != std::errc() || extents.back() < 0 || extents.size() > kMaxAxes) return false;
    at = static_cast<size_t>(end - text.data());
  }
  return true;
}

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

std::string NpyArray::type_name() const {
  return kind == 'b' ? "bool"
                     : fmt::format("{}{}",
                                   kind == 'f'   ? "float"
                                   : kind == 'i' ? "int"
                                                 : "uint",
                                   8 * item_bytes);
}

NpyArray parse_npy(const FileBytes& file) {
  const std::string_view bytes = file.bytes;
  const auto version = number_at<uint8_t>(bytes, kNpyMagic.size());
  if (!bytes.starts_with(kNpyMagic) || version < 1 || version > 3)
    refuse_file(file.path, "is not a .npy file of version 1, 2 or 3", kSaveAgain);
  const size_t header_at = version == 1 ? 10 : 12;
  const size_t header_size = version == 1 ? number_at<uint16_t>(bytes, 8) : number_at<uint32_t>(bytes, 8);
  if (!lies_within(bytes, header_at, header_size)) refuse_file(file.path, "is cut off within its header", kGetAgain);
  const std::string_view header = bytes.substr(header_at, header_size);

  NpyArray array;
  if (!read_type(value_of(header, "descr"), array)) {
    refuse_file(file.path, "holds text, objects or records, expected plain numbers",
                "save an array of numbers with numpy.save");
  }
  if (!read_extents(value_of(header, "shape"), array.extents))
    refuse_file(file.path, "has a damaged header", kSaveAgain);
  if (std::ranges::count(array.extents, 0) > 0)
    refuse_file(file.path, fmt::format("has the shape {}, and so no values", array.extents),
                "name an array that has some");

  array.values = bytes.substr(header_at + header_size);
  const bool is_column_major = value_of(header, "fortran_order").starts_with("True");
  const size_t axes = array.extents.size();
  array.strides.resize(axes);
  int64_t size = array.item_bytes;
  for (size_t i = 0; i < axes; ++i) {
    const size_t axis = is_column_major ? i : axes - 1 - i;
    if (!lies_within(array.values, 0, array.extents[axis], size)) {
      refuse_file(file.path,
                  fmt::format("is cut off: it has {} bytes, too few for the shape {} of {}", bytes.size(),
                              array.extents, array.type_name()),
                  kGetAgain);
    }
    array.strides[axis] = size;
    size *= array.extents[axis];
  }
  return array;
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
