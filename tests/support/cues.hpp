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

}  // namespace support
