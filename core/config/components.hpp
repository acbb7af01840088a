// What each method, trunk, optimizer and view operation can be told. It is stated here, without LibTorch, for `check`
// and the engine alike.
#pragma once

#include "core/config/keys.hpp"

namespace core {

struct Description {
  std::string name;
  std::vector<Key> keys;
  Names knobs{};                // those of its keys that hooks may schedule
  std::string default_views{};  // of a method, in YAML
  size_t view_count = 0;        // that a method needs
};

// The first of each is the default.
const std::vector<Description>& methods();
const std::vector<Description>& trunks();
const std::vector<Description>& optimizers();

const std::vector<Description>& view_operations();

// What `modules:` can set on any module.
const std::vector<Key>& module_attributes();

}  // namespace core
