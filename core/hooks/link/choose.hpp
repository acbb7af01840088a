// Which hooks a run has, and with what options: the defaults, the config's `plugins` and `packs`, --plugins, --without
// and what a policy requires.
#pragma once

#include "core/hooks/link/required_hook.hpp"

namespace core {

constexpr size_t kMaxHooks = 512;

struct HookRequest {
  Node plugins;
  Node packs;
  Names added;
  Names dropped;
  std::vector<RequiredHook> required;
};

struct Choice {
  Instances instances;  // in the order listed
  Names dropped;
  bool is_whole = true;  // false if some hook's file could not be read, so that what it provides is unknown
  Names warnings{};
};

// Lets `packs` hear every hook and pack that is named. choose_hooks does so too.
void announce(const HookRequest& wanted, PackSource& packs);

Choice choose_hooks(const HookRequest& wanted, PackSource& packs, Problems& problems);

}  // namespace core
