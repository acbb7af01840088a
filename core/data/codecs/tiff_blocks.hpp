// From the strips or tiles of a TIFF's page to its samples, side by side. All of it throws BadImage.
#pragma once

#include <span>

#include "core/data/codecs/tiff_file.hpp"
#include "core/data/codecs/tiff_samples.hpp"

namespace core {

// Where a part of a page is written to.
struct TiffTarget {
  char* pixels;
  ImageShape shape;
  int64_t first_channel = 0;
  int64_t left = 0;  // of the part, in the page
  int64_t top = 0;
  std::span<const int64_t> bands{};  // if there are any, other channels may be left unwritten
};

// Reads only the blocks of the open page that the part touches. Those that were left out get the value `absent`.
void read_tiff_blocks(const TiffFile& file, const TiffSample& sample, double absent, const TiffTarget& target);

// The pixels of the open page that must be read together.
Box tiff_block(const TiffFile& file);

}  // namespace core
