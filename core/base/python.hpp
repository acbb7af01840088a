// The host's side of Python. It links no libpython: a run with a Python part starts again as the user's interpreter,
// which loads the host as a library. sdk/python/sslrun/_host is the other side.
#pragma once

#include <sys/types.h>

#include "core/base/json.hpp"
#include "core/base/problems.hpp"
#include "core/base/text.hpp"

namespace core {

// What the interpreter gives the host that it has loaded.
struct PythonCalls {
  pid_t (*fork)();
  const char* (*ask)(const char* request);  // JSON to JSON, which lasts until the next call
};

void set_python(const PythonCalls& calls);
bool runs_in_python();

// It is no std::exception, so that it passes every handler on its way to `main`, which calls `start_again_in_python`.
struct NeedsPython {};

// Throws that, unless this process is the interpreter. Nothing may have been shown or changed yet.
void require_python();

// Refuses if there is no interpreter.
[[noreturn]] void start_again_in_python(const Names& words);

// Refuses with the problems that the answer lists. Outside the interpreter, it starts one for this request.
Json ask_python(const Json& request);

// The problems in a list of an answer.
Problems problems_in(const Json& list);

// fork(), with what an interpreter must do around it.
pid_t fork_process();

}  // namespace core
