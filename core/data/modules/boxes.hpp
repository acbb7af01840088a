// The boxes that AVIF, HEIC and JP2 files are made of: each has a size, a type of four letters, and its content.
#pragma once

#include <string_view>

namespace core {

// The content of the first such box among those that `bytes` consists of, or nothing. Throws BadImage if it is cut off.
std::string_view find_box(std::string_view bytes, std::string_view type);

// Throws BadImage if a box that holds an image or its description is cut off. Phones append other things to a file.
void check_boxes_are_whole(std::string_view bytes);

}  // namespace core
