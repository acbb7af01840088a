// Other programs, such as git.
#pragma once

#include "core/base/text.hpp"

namespace core {

struct ProgramOutput {
  std::string text;  // from stdout; a little more than the most that was asked for, if there was more
  int status;        // 127 if it is not on the PATH, and 128 + N after signal N
};

// The words may start with NAME=VALUE, as for `env`. Its stderr is this process's.
ProgramOutput run_program(const Names& words, size_t most_bytes);

}  // namespace core
