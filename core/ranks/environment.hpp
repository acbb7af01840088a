// The variables that launchers set.
#pragma once

#include "core/base/environment.hpp"

namespace core {

// Empty if it is not set.
inline std::string launcher_variable(const char* name) { return variable_or(name, ""); }

// The number that it starts with, or 0.
inline long launcher_count(const char* name) { return std::strtol(launcher_variable(name).c_str(), nullptr, 10); }

// By torchrun itself, and not by a script that sets RANK and WORLD_SIZE.
inline bool is_started_by_torchrun() { return !launcher_variable("TORCHELASTIC_RUN_ID").empty(); }

}  // namespace core
