// The keys of a config as one list, for what needs them all at once.
#pragma once

#include "core/config/keys.hpp"

namespace core {

struct ListedKey {
  std::string path;  // dotted; `*` stands for a pattern, or for a place in a list
  Key key;
  std::string owner{};  // the method, trunk or optimizer that has it, if not all do
};

// Without those under `plugins`, which are the hooks' own.
std::vector<ListedKey> every_key();

}  // namespace core
