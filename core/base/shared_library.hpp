#pragma once

#include "core/base/files.hpp"

namespace core {

// A library's symbol. The library is bound in full at once, shares its symbols with no other, and is never unloaded.
// Throws std::runtime_error.
void* load_symbol(const fs::path& library, const char* symbol);

}  // namespace core
