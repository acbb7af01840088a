// Runs hooks in a child process, so that neither a crash nor a hang can take the reporter with it, and no static state
// of theirs reaches training.
#pragma once

#include <functional>

#include "core/hooks/breadcrumb.hpp"
#include "core/ranks/team.hpp"

namespace core {

struct Findings {
  Problems problems{};
  Names culprits{};  // the instances that the problems are about, where that is known
  Names warnings{};
  Names results{};   // whatever else the child has to tell
  Names breakups{};  // why the ranks could no longer work together
};

std::string encode_findings(const Findings& findings);
Findings decode_findings(const std::string& text);

// What the child works with.
struct Trial {
  Breadcrumb& breadcrumb;
  fs::path folder;                              // empty at first, and removed afterwards
  std::function<void(std::string_view)> enter;  // says what is being tried, such as "a skipped update"
  Findings findings{};
};

// The process must have no other thread. What the child prints is shown only beside a crash or a hang. A hook's
// function may take `timeout` seconds. `instances` are those that the breadcrumb counts. A signal ends the child,
// and throws Interrupted.
Findings try_in_child(const Instances& instances, double timeout, const std::function<void(Trial&)>& body);

}  // namespace core
