// What must hold for any bytes at all as a hook's file or a config.
#pragma once

#include <string_view>

namespace fuzz {

bool elf(std::string_view bytes);
bool manifest(std::string_view bytes);

// A config, and after each NUL one --set.
bool config(std::string_view bytes);

}  // namespace fuzz
