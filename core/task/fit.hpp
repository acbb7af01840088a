// How a run differs from the one that saved a checkpoint, and whether it can go on from there.
#pragma once

#include "core/store/checkpoint.hpp"
#include "core/task/plan.hpp"

namespace core {

// A digest of a resolved config, without the keys that only say where and how fast it runs.
std::string identity_of(const Node& config);

bool is_same_run(const std::string& earlier_config, const Node& config);

// Lines such as "optimizer.lr: 0.005 -> 0.001".
Names describe_changes(const std::string& earlier_config, const Node& config);

// Refuses changes that the checkpoint cannot follow, and adds a note on each that is applied.
void check_fit(const Plan& plan, const Checkpoint& checkpoint, const Names& reset_state, Names& notes);

}  // namespace core
