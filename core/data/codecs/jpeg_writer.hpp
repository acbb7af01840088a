#pragma once

#include "core/data/image.hpp"

namespace core {

// The file's bytes, for an image of 8 bits with 1 or 3 channels. `quality` is from 1 to 100, as Pillow's is. Throws
// BadImage for a side that the format cannot hold.
std::string encode_jpeg(const Image& image, int quality);

}  // namespace core
