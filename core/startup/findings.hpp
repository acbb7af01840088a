// Steps of the start-up that all ranks take, and that refuse on all if they refuse on any.
#pragma once

#include <functional>

#include "core/base/problems.hpp"
#include "core/base/text.hpp"

namespace core {

struct Findings {
  Problems problems{};
  Names culprits{};  // the instances that the problems are about, where that is known
  Names warnings{};
  Names results{};          // whatever else the child has to tell
  Names rank_failures{};    // why the ranks could no longer work together
  std::string situation{};  // in which the first problem arose, and at which step
  int64_t step = 0;
};

std::string encode_findings(const Findings& findings);
Findings decode_findings(const std::string& text);

// Gives every rank's text.
using AllGather = std::function<Names(const std::string& mine)>;

// Gives all ranks' findings, each once, with a note on a problem that only some have. A refusal counts as findings, and
// Interrupted is thrown on all.
Findings pool_findings(const AllGather& all_gather, const std::function<Findings()>& step);

// Runs the step on all ranks, and refuses on all if it refuses on any.
void run_on_all_ranks(const AllGather& all_gather, const std::function<void()>& step);

}  // namespace core
