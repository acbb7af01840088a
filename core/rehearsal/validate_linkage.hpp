#pragma once

#include "core/rehearsal/validate.hpp"

namespace core {

// The checks of `validate` that need only the file: what it exports, and what it needs of the machine.
std::vector<Verdict> judge_linkage(const HookFile& file);

}  // namespace core
