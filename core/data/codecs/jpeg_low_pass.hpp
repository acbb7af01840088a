// A JPEG at a half, a quarter or an eighth of its size, from the lowest frequencies of each block alone.
//
// libjpeg extracts every coefficient whatever the scale, and in a camera's file that is most of its time. Here the
// others are stepped over several at once.
#pragma once

#include <array>

#include "core/data/image.hpp"

struct jpeg_decompress_struct;

namespace core {

// Where the first coefficients lie in a block of 8 x 8.
constexpr std::array<uint8_t, 25> kZigzag = {0,  1, 8, 16, 9,  2,  3,  10, 17, 24, 32, 25, 18,
                                             11, 4, 5, 12, 19, 26, 33, 40, 48, 41, 34, 27};

// How many of those an image needs that is shrunk by 2, 4 or 8.
constexpr int coefficients_needed(int64_t shrink) { return shrink == 2 ? 25 : shrink == 4 ? 5 : 1; }

// At least the pixels `wanted`. `header` is libjpeg's state once it has read the header, and `scan` is the rest of the
// file. Gives nothing for a file that is damaged, or is not one baseline scan of grey or YCbCr; libjpeg can then judge
// it.
std::optional<ImageRegion> decode_low_pass(const jpeg_decompress_struct& header, std::string_view scan,
                                           const Box& wanted, int64_t shrink, Buffer& buffer);

}  // namespace core
