// How a run differs from the one that saved a checkpoint, and whether it can go on from there.
#pragma once

#include "core/startup/plan.hpp"
#include "core/store/checkpoint.hpp"

namespace core {

// A resolved config as this build would have written it. A key or a hook's option that has been added since gets its
// default, so that an upgrade is no change to a run.
Node read_earlier(const std::string& config, const Instances& hooks);

// Whether two resolved configs differ at most in the keys that only say where and how fast they run.
bool is_same_run(const Node& earlier, const Node& config);

// Lines such as "optimizer.lr: 0.005 -> 0.001".
Names describe_changes(const Node& earlier, const Node& config);

// Refuses changes that the checkpoint cannot follow, and adds a note on each that is applied. Adds to
// `reset_state` the stock hooks whose saved state a change has made meaningless.
void check_resumable(const Plan& plan, const Checkpoint& checkpoint, Names& reset_state, Names& notes);

}  // namespace core
