// The layers of a config: the files that it extends, the file itself, and --set.
#pragma once

#include "core/base/problems.hpp"
#include "core/config/node.hpp"

namespace core {

constexpr size_t kMaxExtends = 16;

// Refuses a file that cannot be read at all. The result is a mapping.
Node load_config(const fs::path& file, Problems& problems);

// `assignment` is KEY=VALUE, with a dotted key and a value in YAML.
void apply_set(Node& config, const std::string& assignment, Problems& problems);

}  // namespace core
