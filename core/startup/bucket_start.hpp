// Start-up for a run that is copied to a bucket, or goes on from one. docs/guides/resume.md has the rules.
#pragma once

#include "core/startup/start_point.hpp"

namespace core {

// make_plan and decide_start. The buckets are those of `--resume s3://...`, and of the option `to` of each hook that
// requires host.upload. One that is not this run's, or cannot be written, is refused. If the run `will_run`, an output
// folder that is behind its bucket is brought up to date first.
std::pair<Plan, StartPoint> plan_with_buckets(const Request& request, bool will_run);

// Those of the plan's outputs that a copy holds whatever a hook asks for: the files, and not the folders.
Names outputs_to_copy(const Plan& plan);

}  // namespace core
