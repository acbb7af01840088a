// What a packed hook may bring into the process besides its own, signed bytes.
#pragma once

#include "core/hooks/manifest/instance.hpp"
#include "core/hooks/native/elf.hpp"

namespace core::packs {

// Where to find each library that the hook needs. Refuses any other than the C and C++ runtimes, zlib and LibTorch, and
// every other way of asking the loader for one.
std::vector<SystemLibrary> system_libraries(const Linkage& linkage, const Manifest& manifest,
                                            const std::string& subject);

}  // namespace core::packs
