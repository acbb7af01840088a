// Other programs, such as git.
#pragma once

#include <functional>

#include "core/base/text.hpp"

namespace core {

// The words may start with NAME=VALUE, as for `env`. `take` gets its stdout in pieces, and may throw to end it. Its
// stderr is this process's. Gives its status, which is 127 if it is not on the PATH, and 128 + N after signal N.
int run_program(const Names& words, const std::function<void(std::string_view)>& take);

}  // namespace core
