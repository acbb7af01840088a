// The commands that take a trained trunk, and what they share.
#pragma once

#include "core/inference/frozen_trunk.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

int export_trunk(const Arguments& arguments);
int evaluate(const Arguments& arguments);
int embed(const Arguments& arguments);
int compare_runs(const Arguments& arguments);

constexpr size_t kMostComparedRuns = 32;

core::FrozenTrunk open_trunk(const Arguments& arguments);

// For the part of a command that follows its checks: what `work` throws gives status 1, and is told if `tells`.
int run_to_end(const std::function<void()>& work, bool tells = true);

}  // namespace cli
