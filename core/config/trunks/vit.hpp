// What the spec of the ViTs shares with their implementation.
#pragma once

#include "core/config/keys.hpp"

namespace core {

// Of a ViT's hidden layers over its width.
constexpr int64_t kMlpRatio = 4;

// Of the wavelengths of rotary positions.
constexpr double kRopeBase = 100;

// `trunk.mlp_width`. For `auto` it is four times the width, or for SwiGLU what has about as many weights.
int64_t mlp_width(const Options& vit);

// So many of the first blocks have LoRA.
int64_t lora_blocks(const Options& vit);

// `trunk.patch_size`. For `auto` it is the largest divisor of the image's side, up to 16, that leaves six patches to a
// side; or, if all of those are very small, a size that does not divide it.
int64_t patch_size(const Options& vit, int64_t image_size);

}  // namespace core
