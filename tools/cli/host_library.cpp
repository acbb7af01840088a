// The program as a library, which Python loads for a run that has a Python part.
#include "core/base/python.hpp"
#include "tools/cli/commands.hpp"

extern "C" __attribute__((visibility("default"))) int sslrun_main(int count, char** words,
                                                                  const core::PythonCalls* python) {
  core::set_python(*python);
  return cli::run_command_line({words, words + count});
}
