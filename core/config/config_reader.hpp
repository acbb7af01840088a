// All that reading a config needs to know of packs. core/packs implements it.
#pragma once

#include "core/config/settings.hpp"

namespace core {

class ConfigReader {
 public:
  virtual ~ConfigReader() = default;

  // As load_config and then apply_set, but the file and those that it extends may be configs of packs.
  virtual Node load(const fs::path& file, const Names& sets, Problems& problems) = 0;

  // As read_settings, but a path may name a file of a pack. The option then holds a path at which the verified file
  // can be read for as long as the option lives, and `written` holds a reference that pins the pack.
  virtual Settings read(const Node& config, Problems& problems) = 0;
};

}  // namespace core
