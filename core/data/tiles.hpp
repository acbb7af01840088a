// data.tile_size: each image is cut into a grid of squares, and each square is a sample.
#pragma once

#include "core/data/sources/source.hpp"

namespace core {

// Gives `source` itself unless the key is set. It reads the header of every image. A tile has its image's label, and
// the last of each row and column is moved back to end at the edge. An image that cannot be read counts as one tile.
std::unique_ptr<ImageSource> cut_into_tiles(std::unique_ptr<ImageSource> source, const Options& options);

}  // namespace core
