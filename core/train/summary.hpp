// summary.json. docs/reference/outputs.md has its keys.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/model/engine.hpp"
#include "core/train/outcome.hpp"
#include "core/train/run_state.hpp"

namespace core {

// Over all steps of all attempts, without evaluation. NaN before the first step.
double images_per_second(const RunState& state);

// The absolute paths of the results that hooks have named, as far as they exist.
Names existing_results(const RunState& state);

// `outcome` is null while the run goes on.
std::string summary_text(const Plan& plan, const RunState& state, const Engine& engine, const Runtime& runtime,
                         const Outcome* outcome, const Names& unrehearsed, const Names& warnings);

}  // namespace core
