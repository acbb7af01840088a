// What can be known of the model at start-up, once the images' size is.
#pragma once

#include "core/config/settings.hpp"

namespace core {

// Patches that fit the views, a TorchScript file that is one, and `trunk.weights` against the trunk.
void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems);

}  // namespace core
