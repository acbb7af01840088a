#include "core/data/codecs/npy_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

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
  if (array.kind == 'f' ? text[3] == '1' : array.kind == 'b' && text[3] != '1') return false;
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

}  // namespace

std::string NpyArray::type_name() const {
  return kind == 'b' ? "bool"
                     : fmt::format("{}{}",
                                   kind == 'f'   ? "float"
                                   : kind == 'i' ? "int"
                                                 : "uint",
                                   8 * item_bytes);
}

NpyArray parse_npy(std::string_view bytes) {
  const auto version = number_at<uint8_t>(bytes, kNpyMagic.size());
  if (!bytes.starts_with(kNpyMagic) || version < 1 || version > 3)
    throw BadArray("is not a .npy file of version 1, 2 or 3", kSaveAgain);
  const size_t header_at = version == 1 ? 10 : 12;
  const size_t header_size = version == 1 ? number_at<uint16_t>(bytes, 8) : number_at<uint32_t>(bytes, 8);
  if (!lies_within(bytes, header_at, header_size)) throw BadArray("is cut off within its header", "");
  const std::string_view header = bytes.substr(header_at, header_size);

  NpyArray array;
  if (const std::string_view type = value_of(header, "descr"); type.size() > 2 && type[2] == 'c')
    throw BadArray("holds complex numbers, expected real ones", "save their two parts as channels");
  if (!read_type(value_of(header, "descr"), array)) {
    throw BadArray("holds text, objects or records, expected plain numbers",
                   "save an array of numbers with numpy.save");
  }
  if (!read_extents(value_of(header, "shape"), array.extents)) throw BadArray("has a damaged header", kSaveAgain);
  if (std::ranges::count(array.extents, 0) > 0)
    throw BadArray(fmt::format("has the shape {}, and so no values", array.extents), "name an array that has some");

  array.values = bytes.substr(header_at + header_size);
  const bool is_column_major = value_of(header, "fortran_order").starts_with("True");
  const size_t axes = array.extents.size();
  array.strides.resize(axes);
  int64_t size = array.item_bytes;
  for (size_t i = 0; i < axes; ++i) {
    const size_t axis = is_column_major ? i : axes - 1 - i;
    if (!lies_within(array.values, 0, array.extents[axis], size)) {
      throw BadArray(fmt::format("is cut off: it has {} bytes, too few for the shape {} of {}", bytes.size(),
                                 array.extents, array.type_name()),
                     "");
    }
    array.strides[axis] = size;
    size *= array.extents[axis];
  }
  return array;
}

}  // namespace core
