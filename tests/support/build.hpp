// Where the build that is under test lies.
#pragma once

#include <string>

namespace support {

// A function and no macro, so that a test compiles to the same object in every build folder.
std::string build_path(const std::string& name);

}  // namespace support
