// Hooks in Python. The package sslrun reads their manifests from their syntax trees, and makes their tables.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// Runs none of its code. `wanted` is a class's or a hook's name, or empty for the only hook in the file. Refuses all
// that the source shows to be wrong.
HookFile read_python_hook(const fs::path& path, std::string_view source, const std::string& wanted,
                          const std::string& subject);

// Runs its module, from the very bytes that have its digest. This process must be the interpreter.
const sslrun_hook* load_python_hook(const HookFile& file);

}  // namespace core
