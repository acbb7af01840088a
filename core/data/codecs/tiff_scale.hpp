// The scale and the offset that GDAL stores for each band, which turn a GeoTIFF's numbers into physical units.
#pragma once

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/tiff_file.hpp"

namespace core {

class TiffScale {
 public:
  // Appends those of the `bands` bands of the page at which the file is open.
  void add_page(const TiffFile& file, int64_t bands);

  // Its largest value, `white`, then becomes 1.
  void take_last_as_alpha(double white) { bands_.back() = {1 / white, 0}; }

  // Whether it would change any number.
  bool is_declared() const;

  // Floats in `buffer`, which must not hold the input. Where a stored value is `mark`, they are NaN.
  Image apply(const Image& image, std::optional<double> mark, Buffer& buffer) const;

 private:
  struct Band {
    double scale = 1;
    double offset = 0;
  };

  std::vector<Band> bands_;
};

// The same image with the scale applied. A value that marks pixels without data is one of those that are stored.
std::unique_ptr<Decoder> in_physical_units(std::unique_ptr<Decoder> stored, TiffScale scale, const PixelRules& rules);

}  // namespace core
