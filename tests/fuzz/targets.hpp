// What must hold for any bytes at all. tools/fuzz searches with these, and the property tests run them in every build.
// Each says whether the input was accepted, and throws if anything but a clean refusal comes of it.
#pragma once

#include <string_view>

namespace fuzz {

bool elf(std::string_view bytes);
bool manifest(std::string_view bytes);

// A config, and after each NUL one --set.
bool config(std::string_view bytes);

}  // namespace fuzz
