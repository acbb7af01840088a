#pragma once

#include "tests/support/workspace.hpp"

namespace support {

// Flags that load tests/hooks/files/script.cpp, with cues such as "on_step 3 stop, on_loss 4 skip".
inline Words cues(const std::string& list) {
  return {"--plugins", test_hook("script"), "--set", "plugins.script.cues=[" + list + "]"};
}

// Flags that load tests/hooks/files/misbehave.c, with options such as "at: on_step, how: crash".
inline Words misbehave(const std::string& options) {
  return {"--plugins", test_hook("misbehave"), "--set", "plugins.misbehave={" + options + "}"};
}

// Those that are compiled. tests/python has the tests of the others.
inline Words native_stock_hooks() {
  Words names;
  for (const fs::directory_entry& entry : fs::directory_iterator(SSLRUN_SOURCE_DIR "/plugins")) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() && !fs::exists(entry.path() / (name + "_hook.py"))) names.push_back(name);
  }
  return names;
}

// All but three, which cannot be part of a repeatable run: one takes over the rate and stops the run, one logs the
// machine's state, and one needs a bucket.
inline Words repeatable_stock_hooks() {
  Words flags = {"--set", "plugins.notify={url: 'http://localhost/', when: []}"};
  for (const std::string& name : native_stock_hooks()) {
    if (name != "lr_find" && name != "system_stats" && name != "upload") flags = flags + Words{"--plugins", name};
  }
  return flags;
}

}  // namespace support
