// The variables that launchers set.
#pragma once

#include <cstdlib>
#include <string>

namespace core {

// Empty if it is not set.
inline std::string launcher_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The number that it starts with, or 0.
inline long launcher_count(const char* name) { return std::strtol(launcher_variable(name).c_str(), nullptr, 10); }

// By torchrun itself, and not by a script that sets RANK and WORLD_SIZE.
inline bool is_started_by_torchrun() { return !launcher_variable("TORCHELASTIC_RUN_ID").empty(); }

}  // namespace core
