#pragma once

#include "tests/support/workspace.hpp"

namespace support {

// Flags that load tests/hooks/files/script.cpp, with cues such as "on_step 3 stop, on_loss 4 skip".
inline Words cues(const std::string& list) {
  return {"--plugins", test_hook("script"), "--set", "plugins.script.cues=[" + list + "]"};
}

}  // namespace support
