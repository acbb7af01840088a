#pragma once

#include "core/task/loop.hpp"

namespace core {

// Over all steps of all attempts, without evaluation. NaN before the first step.
double images_per_second(const Session& session);

// summary.json; docs/outputs.md has its keys. Throws FileError.
void write_summary(const Session& session, const Outcome& outcome, const Names& unrehearsed);

}  // namespace core
