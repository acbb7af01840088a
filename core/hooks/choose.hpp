// Which hooks a run has, and with what options: the defaults, the config's `plugins`, --plugins and --without.
#pragma once

#include "core/hooks/instance.hpp"

namespace core {

constexpr size_t kMaxHooks = 512;

struct Choice {
  Instances instances;  // in the order listed
  Names dropped;
  bool is_whole = true;  // false if some hook's file could not be read, so that what it provides is unknown
};

Choice choose_hooks(const Node& plugins, const Names& added, const Names& dropped, Problems& problems);

}  // namespace core
