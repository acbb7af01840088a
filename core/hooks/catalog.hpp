// Finding hooks' files. No code of theirs runs.
#pragma once

#include "core/hooks/instance.hpp"

namespace core {

// Whether the text names a file, and not a hook to search for.
bool is_hook_path(std::string_view text);

// A path, which starts at `origin`, or a name: NAME.so or libNAME.so in the folders of SSLRUN_PLUGIN_PATH, and then
// among the stock hooks. Refuses what is not found, or has no sound manifest.
HookFile find_hook(const std::string& text, const Origin& origin);

// Every hook that can be found by name, in the order of their names. Files that are no hooks go to `problems`.
std::vector<HookFile> known_hooks(Problems& problems);

}  // namespace core
