// What the samples of a TIFF's page mean, and the pixels that they make. All of it throws BadImage.
#pragma once

#include "core/data/codecs/tiff_blocks.hpp"

namespace core {

// Of the page at which the file is open, which must stay so while this is used.
class TiffPage {
 public:
  // Refuses all that the tags show cannot be decoded.
  explicit TiffPage(const TiffFile& file);

  // The pixels that must be read together. Unless they are fewer than all, a target must be the whole page.
  Box block() const;
  void read(const TiffTarget& target) const;

  ImageShape shape;  // alpha is among its channels
  uint16_t alpha = EXTRASAMPLE_UNSPECIFIED;
  std::optional<double> no_data;  // among its pixels' values

 private:
  // Levels are read as they are. libtiff converts the rarer colour spaces, such as CMYK, to 8-bit RGB.
  enum class Colours { kLevels, kPalette, kConverted };

  void find_alpha(uint16_t photometric);
  void check_convertible() const;
  double level_of(double sample, bool is_alpha) const;
  void read_levels(const TiffTarget& target) const;
  void read_palette(const TiffTarget& target) const;
  void read_converted(const ImageShape& whole, char* pixels) const;

  const TiffFile& file_;
  TiffSample sample_;
  Colours colours_ = Colours::kLevels;
  bool is_inverted_ = false;
  double absent_ = 0;  // the sample in blocks that were left out
};

}  // namespace core
