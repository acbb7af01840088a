// The layers of a config: the files that it extends, the file itself, and --set.
#pragma once

#include "core/base/problems.hpp"
#include "core/config/node.hpp"

namespace core {

constexpr size_t kMaxExtends = 16;

struct ConfigFile {
  std::shared_ptr<const Source> source;
  std::string text;
};

// The file on the disk that a scalar names. Refuses one that cannot be read.
ConfigFile read_config_file(const Node& name);

// Gives the file that `name` means. `above` is what the files that extend it come to; a mapping.
using OpenConfig = std::function<ConfigFile(const Node& name, const Node& above)>;

// Refuses a file that cannot be read at all. The result is a mapping. Without `open`, all files are on the disk.
Node load_config(const fs::path& file, Problems& problems, const OpenConfig& open = {});

// `assignment` is KEY=VALUE, with a dotted key and a value in YAML.
void apply_set(Node& config, const std::string& assignment, Problems& problems);

}  // namespace core
