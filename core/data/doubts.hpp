// What start-up says about data that can be used, but perhaps not as its owner meant.
#pragma once

#include "core/config/settings.hpp"
#include "core/data/dataset.hpp"

namespace core {

// Each warning says what was assumed, and what changes it. `test` is null without an evaluation. It decodes a few
// images of each set, and adds to `problems` if none of them can be.
Names doubts_about(const Dataset& train, const Dataset* test, const std::vector<View>& views, Problems& problems);

// If images of a format that holds measurements get the default views of colour photographs.
std::optional<std::string> doubt_of_views(const Dataset& train, const Settings& settings);

}  // namespace core
