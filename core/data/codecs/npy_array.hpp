// An array in NumPy's .npy format, versions 1 to 3, and the images in it.
#pragma once

#include <vector>

#include "core/data/image.hpp"

namespace core {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct BadArray : BadImage {
  BadArray(const std::string& text, std::string_view way_out) : BadImage(text), fix(way_out) {}

  std::string_view fix;  // empty if the file is cut off
};

struct NpyArray {
  char kind = 0;  // as NumPy has it: u, i, f, b
  int64_t item_bytes = 0;
  bool is_big_endian = false;
  std::vector<int64_t> extents{};
  std::vector<int64_t> strides{};  // in bytes
  std::string_view values{};

  // As NumPy prints it: "uint8", "float64".
  std::string type_name() const;
};

// Throws BadArray for all but arrays of plain numbers that are whole and not empty.
NpyArray parse_npy(std::string_view bytes);

// The images along the first of an array's three or four axes. uint8 and uint16 stay as they are, bool becomes black
// and white, and all else becomes floats with its numbers unchanged.
class NpyImages {
 public:
  explicit NpyImages(NpyArray array);

  int64_t size() const { return array_.extents[0]; }

  // Of each. It has not been held to the limits.
  const ImageShape& shape() const { return shape_; }

  // At least the pixels `wanted`. They lie in the array itself, or else in `buffer`.
  ImageRegion read(int64_t index, const Box& wanted, Buffer& buffer) const;

 private:
  template <class Stored, class Convert>
  void gather(const char* corner, const ImageShape& part, char* out, const Convert& convert) const;
  void convert(const char* corner, const ImageShape& part, char* out) const;

  NpyArray array_;  // with the axes [images, height, width, channels]
  ImageShape shape_;
  bool is_ready_ = false;  // an image's bytes can be used where they lie
};

}  // namespace core
