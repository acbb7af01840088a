// The late paths of a run: the steps at which a hook is likeliest to do what it has not done before.
#pragma once

#include <set>

#include "core/hooks/runtime/scalars.hpp"
#include "core/startup/plan.hpp"

namespace core {

// The first and the last, those around the steps and epochs that the hooks' options name, and round numbers.
std::set<int64_t> late_steps_of(const Plan& plan);

// A problem for each knob that hooks have taken out of the range of its config key.
Problems knobs_out_of_range(const Settings& settings, const Scalars& scalars, int64_t step);

// The knob image_size can only shrink the views, since memory is tried at their configured size.
Problems images_too_large(const Scalars& scalars, int64_t step);

}  // namespace core
