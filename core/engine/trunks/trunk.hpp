// A trunk: the part of a model that is kept, which takes images to features.
#pragma once

#include <functional>
#include <optional>

#include "core/engine/nn/pass.hpp"
#include "core/model/encoder.hpp"

namespace core {

struct TrunkInput {
  int64_t channels;
  int64_t image_size;   // views may have others
  at::ScalarType type;  // of the images, and so of the computation
};

struct SparseFeatures {
  Tensor features;
  Tensor tokens;  // [places, width]
};

// A vision transformer in stages, between which a method can drop tokens. Tokens are [images, tokens, width]: the class
// token, the registers, and then the patches.
struct VitStages {
  // Images to tokens, in float32 and with their positions added. `hidden` is undefined, or [images, patches] of
  // booleans, which are true where the mask token stands in.
  std::function<Tensor(const Tensor& images, const Tensor& hidden, Pass& pass)> embed;

  Layer blocks;  // tokens to tokens
  Layer norm;
  Layer pool;  // tokens to features
  int64_t patch_size;
  int64_t prefix;  // the tokens before the patches

  // From `embed`'s tokens, what `pool` makes of `encode`'s, and those of them that `places` names among all images'.
  std::function<SparseFeatures(const Tensor& tokens, const Tensor& places, Pass& pass)> encode_some{};

  // From `embed`'s tokens, the prefix and the patches that [images, some] names.
  Tensor keep_patches(const Tensor& tokens, const Tensor& places, Pass& pass) const;

  // The blocks, and then the norm.
  Tensor encode(const Tensor& tokens, Pass& pass) const { return (*norm)((*blocks)(tokens, pass), pass); }
};

struct DenseFeatures {
  Tensor features;
  Tensor patches;  // [images, rows, columns, features]
};

struct Trunk {
  Layer layers;  // images to [images, features]
  int64_t features;
  std::function<DenseFeatures(const Tensor& images, Pass& pass)> dense{};  // null if it has no patches
  std::optional<VitStages> stages{};
  std::optional<size_t> last_attention{};  // that probe's id

  // `build_trunk` sets these.
  TrunkInput input{};
  size_t id = 0;                                     // of its module
  std::function<Trunk(const Scope&)> build_again{};  // for a teacher
};

// Layers that end in a map of `features` channels, and the module that averages that.
Trunk pooled_trunk(const Scope& scope, std::vector<Layer> layers, const Layer& pool, int64_t features);

// For Encoder::embed_patches, with a pass that is an evaluation.
PatchFeatures patch_features(const Trunk& trunk, const Tensor& images, bool with_attention, Pass& pass);

}  // namespace core
