// Runs hooks in a child process, so that neither a crash nor a hang can take the reporter with it, and no static state
// of theirs reaches training.
#pragma once

#include <functional>

#include "core/hooks/runtime/call_site.hpp"
#include "core/startup/findings.hpp"

namespace core {

// What the child works with.
struct ChildProcess {
  CallSite& call_site;
  fs::path folder;                              // empty at first, and removed afterwards
  std::function<void(std::string_view)> enter;  // says what is being tried, such as "a skipped update"
  Findings findings{};
};

// The process must have no other thread. What the child prints is shown only beside a crash or a hang. A hook's
// function may take `timeout` seconds. `instances` are those that the call site counts. A signal ends the child,
// and throws Interrupted.
Findings run_in_child(const Instances& instances, double timeout, const std::function<void(ChildProcess&)>& body);

}  // namespace core
