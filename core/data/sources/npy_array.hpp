// An array in NumPy's .npy format, versions 1 to 3.
#pragma once

#include "core/data/sources/source.hpp"

namespace core {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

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

// Refuses all but arrays of plain numbers that are whole and not empty.
NpyArray parse_npy(const FileBytes& file);

// Of a one-dimensional array of whole numbers, in which a negative one is no label.
Labels read_npy_labels(const FileBytes& file, int64_t images);

}  // namespace core
