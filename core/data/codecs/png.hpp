#pragma once

#include "core/data/image.hpp"

namespace core {

// The file's bytes, for an image of 8 bits with 1 or 3 channels.
std::string encode_png(const Image& image);

}  // namespace core
