// The suite behind `ssl-run validate`. The hook runs only in child processes, on a tiny model and generated images.
#pragma once

#include <functional>

#include "core/startup/plan.hpp"

namespace core {

struct Verdict {
  std::string check;
  std::string remark{};  // what was found, or why the check was not made
  Problems problems{};
  Names warnings{};
  bool was_made = true;
  Names listing{};
};

// `request` may add the hooks that this one needs, and set options. Refuses a hook that cannot be read or linked.
void validate(const std::string& hook, Request request, const std::function<void(const Verdict&)>& report,
              bool with_coverage = false);

}  // namespace core
