// Pictures of what a trunk sees in the images that are scored.
#pragma once

#include "core/train/eval_features.hpp"
#include "core/train/media_log.hpp"

namespace core {

// A collective. By name: `patch_pca` and `attention`, as far as the trunk has such things, and `feature_map`. None if
// the features are not finite.
std::map<std::string, MediaItem> draw_eval_pictures(Engine& engine, const Plan& plan, EvalFeatures& scored);

}  // namespace core
