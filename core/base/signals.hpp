// Signals that ask the run to save and end: SIGTERM, SIGINT, SIGUSR1, and SIGHUP unless it is being ignored.
#pragma once

#include <stdexcept>
#include <string>

namespace core {

// A signal came during start-up. The text is its name.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A second SIGINT ends the process at once. A closed pipe and a file past its size limit become plain errors.
void watch_for_signals();

// "SIGTERM" or the like, or empty if none has come.
std::string pending_signal();

// For the rehearsal, which sends itself one and then goes on.
void forget_signal();

// Allocates nothing, so a signal handler may call it.
const char* signal_name(int number);

}  // namespace core
