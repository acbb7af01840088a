// From the strips or tiles of a TIFF's page to its samples, side by side. All of it throws BadImage.
#pragma once

#include "core/data/codecs/tiff_file.hpp"
#include "core/data/codecs/tiff_samples.hpp"

namespace core {

// Writes the samples of the page that is open into `pixels`, an image of the shape `whole`, from `first_channel` on.
// Blocks that were left out get the value `absent`.
void read_tiff_blocks(const TiffFile& file, const TiffSample& sample, double absent, const ImageShape& whole,
                      int64_t first_channel, char* pixels);

}  // namespace core
