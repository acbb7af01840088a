// Finding hooks' files. No code of theirs runs.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// Whether the text names a file, and not a hook to search for.
bool is_hook_path(std::string_view text);

// A path, which starts at `origin` and may end in .py:CLASS, or a name: NAME.so or libNAME.so in the folders of
// SSLRUN_PLUGIN_PATH, and then among the stock hooks. Refuses what is not found, or has no sound manifest. `packs` are
// names that the user may have meant in its place, and are only for that refusal.
HookFile find_hook(const std::string& text, const Origin& origin, const Names& packs = {});

// Whether find_hook would find a file for this name.
bool is_hook_name(const std::string& name);

// One that ships with the program, whatever SSLRUN_PLUGIN_PATH holds.
HookFile find_stock_hook(const std::string& name, const Origin& origin);

// Every hook that can be found by name, in the order of their names. Files that are no hooks go to `problems`. To
// read one in Python starts an interpreter.
std::vector<HookFile> known_hooks(Problems& problems, bool with_python = false);

}  // namespace core
