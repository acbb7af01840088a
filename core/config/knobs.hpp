// The knobs that are no key of a component. Each is a multiplier, so its configured value is 1.
#pragma once

#include "core/config/settings.hpp"

namespace core {

// modules.PATTERN.lr_scale or modules.PATTERN.weight_decay.
struct ModuleKnob {
  std::string pattern;
  bool is_of_lr;
};

std::optional<ModuleKnob> module_knob(std::string_view name);

// image_size, views.strength, and views.OPERATION.p and .range for the operations of these views.
Names view_knobs(const std::vector<View>& views);

// The run's views under those knobs, of which `factors` need hold only some. Each key stays within its limits, and a
// view keeps a size that the trunk and the method can take.
std::vector<View> steered_views(const Settings& settings, int64_t image_size,
                                const std::map<std::string, double>& factors);

}  // namespace core
