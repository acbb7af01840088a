// What CFITSIO takes on trust in a tile-compressed image, and would crash or hang on. Both throw BadImage.
#pragma once

#include <span>

#include "core/data/modules/fits_file.hpp"

namespace core {

// Before the file turns to the unit that `header` starts.
void check_tiling(std::string_view header);

// Before the pixels from `first` to `last` are read, which count from 1 along each axis. The file is at the image.
void check_tiles(fitsfile* file, const FitsImage& image, std::span<const long> first, std::span<const long> last);

}  // namespace core
