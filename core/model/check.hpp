// What can be known of the model at start-up, once the images' size is.
#pragma once

#include "core/config/components.hpp"

namespace core {

// Nothing for a trunk whose tensors only LibTorch can list.
std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size);

// The device against this build, and for the trunk and a frozen teacher, the checks of its spec and its weights.
void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems, Names& warnings);

// What may make a run from weights, or with a teacher, a waste.
Names doubts_about_weights(const Settings& settings, int64_t channels, int64_t image_size);

}  // namespace core
