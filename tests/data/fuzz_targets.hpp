// The parsers of data that are our own, on any bytes at all. tests/fuzz/checks.hpp says what a target is.
#pragma once

#include <string_view>

namespace fuzz {

bool idx(std::string_view bytes);
bool cifar(std::string_view bytes);
bool npy(std::string_view bytes);
bool list(std::string_view bytes);
bool tar(std::string_view bytes);
bool zip(std::string_view bytes);
bool packed(std::string_view bytes);
bool exif(std::string_view bytes);

// An image file of any format: BMP is ours throughout, and so is the way to the others' libraries and back.
bool image(std::string_view bytes);

}  // namespace fuzz
