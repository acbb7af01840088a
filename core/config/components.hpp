// What each method, trunk, optimizer and view operation can be told. It is stated here, without LibTorch, for `check`
// and the engine alike.
#pragma once

#include "core/config/keys.hpp"

namespace core {

struct Description {
  std::string name;
  std::vector<Key> keys;
  Names knobs{};  // those of its keys that hooks may schedule

  // The rest is of methods.
  std::string default_views{};  // in YAML
  size_t least_views = 2;
  size_t most_views = 2;
  std::string defaults{};  // in YAML: the `trunk` and `optimizer` that a config gets unless it names others
  bool needs_vit = false;
};

// The first of each is the default.
const std::vector<Description>& methods();
const std::vector<Description>& trunks();
const std::vector<Description>& optimizers();

const std::vector<Description>& view_operations();

// What `modules:` can set on any module.
const std::vector<Key>& module_attributes();

inline bool is_vit(std::string_view trunk) { return trunk.starts_with("vit_"); }

}  // namespace core
