// A trunk: the part of a model that is kept, which takes images to features.
#pragma once

#include <functional>
#include <optional>

#include "core/config/settings.hpp"
#include "core/engine/nn/module.hpp"

namespace c10 {
enum class ScalarType : int8_t;
}

namespace core {

struct TrunkInput {
  int64_t channels;
  int64_t image_size;    // views may have others
  c10::ScalarType type;  // of the images, and so of the computation
};

// A vision transformer in stages, between which a method can drop tokens. Tokens are [images, tokens, width], and
// the class token is the first.
struct VitStages {
  Layer embed;   // images to tokens, in float32 and with their positions added
  Layer blocks;  // tokens to tokens
  Layer norm;
  Layer pool;  // tokens to features
  int64_t patch_size;
};

struct Trunk {
  Layer layers;  // images to [images, features]
  int64_t features;
  std::optional<VitStages> stages{};

  // `build_trunk` sets these.
  TrunkInput input{};
  size_t id = 0;                                     // of its module
  std::function<Layer(const Scope&)> build_again{};  // for a teacher
};

}  // namespace core
