// Which hooks a run has, and with what options: the defaults, the config's `plugins` and `packs`, --plugins, --without
// and what a policy requires.
#pragma once

#include "core/hooks/link/pack_source.hpp"

namespace core {

constexpr size_t kMaxHooks = 512;

struct HookRequest {
  Node plugins;
  Node packs;
  Names added;
  Names dropped;
  std::vector<Node> required;  // each like an entry of `plugins`, and with `use`
};

struct Choice {
  Instances instances;  // in the order listed
  Names dropped;
  bool is_whole = true;  // false if some hook's file could not be read, so that what it provides is unknown
  Names warnings{};
};

Choice choose_hooks(const HookRequest& wanted, PackSource& packs, Problems& problems);

}  // namespace core
