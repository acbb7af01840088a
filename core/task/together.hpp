// Steps of the start-up that all ranks take, and that refuse on all if they refuse on any.
#pragma once

#include "core/ranks/watch.hpp"
#include "core/task/trial.hpp"

namespace core {

// Gives every rank's text.
using Exchange = std::function<Names(const std::string& mine)>;

// Gives all ranks' findings, each once, with a note on a problem that only some have. A refusal counts as findings, and
// Interrupted is thrown on all.
Findings pool_findings(const Exchange& exchange, const std::function<Findings()>& step);

void together(const Exchange& exchange, const std::function<void()>& step);

// Reads the breadcrumb. Both must outlive the result.
std::function<Witness::Whereabouts()> whereabouts_of(const Instances& instances, const Breadcrumb& breadcrumb);

}  // namespace core
