// timm's VisionTransformer, without the classifier.
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "core/config/trunks/vit.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/pass.hpp"
#include "core/engine/nn/transformer.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {
namespace {

// Its weight is shaped as a convolution's. Patches do not overlap, so that is one matrix product.
class PatchProjection : public Module {
 public:
  PatchProjection(const Scope& scope, int64_t channels, int64_t patch, int64_t width)
      : Module(scope), patch_(patch), width_(width) {
    const double xavier = std::sqrt(6 / static_cast<double>((channels * patch * patch) + width));
    weight_ = scope.registry.add_parameter(scope, "weight", draw(scope, {width, channels, patch, patch}, xavier));
    bias_ = scope.registry.add_parameter(scope, "bias", at::zeros({width}));
  }

 private:
  Tensor forward(const Tensor& images, Pass& pass) const override {
    const Tensor patches = patches_of(images, patch_);
    const at::ScalarType type = weight_type(patches, width_);
    const Tensor weight = pass.use(weight_, type).permute({0, 2, 3, 1}).flatten(1);
    return F::linear(patches, weight, pass.use(bias_, type));
  }

  int64_t patch_;
  int64_t width_;
  Weight weight_{};
  Weight bias_{};
};

class PatchEmbed : public Module {
 public:
  // In timm, the class token and the positions are the trunk's own.
  PatchEmbed(const Scope& scope, const Scope& trunk, const TrunkInput& input, int64_t patch, int64_t width)
      : Module(scope),
        patch_(patch),
        class_token_(trunk.registry.add_parameter(trunk, "cls_token", draw(trunk, {1, 1, width}, 0.02))),
        positions_(trunk.registry.add_parameter(trunk, "pos_embed",
                                                wave_positions(input.image_size / patch, width, at::kCPU))),
        projection_(std::make_shared<PatchProjection>(scope.child("proj"), input.channels, patch, width)) {}

 private:
  Tensor forward(const Tensor& images, Pass& pass) const override {
    const Tensor first = pass.use(class_token_).expand({images.size(0), -1, -1});
    const Tensor positions = resized_positions(pass.use(positions_), images.size(2) / patch_);
    return at::cat({first, (*projection_)(images, pass).to(at::kFloat)}, 1) + positions;
  }

  int64_t patch_;
  Weight class_token_;
  Weight positions_;
  Layer projection_;
};

// Tokens to features: the class token, or the mean of the others.
class TokenPool : public Module {
 public:
  TokenPool(const Scope& scope, size_t patch_tokens, bool by_mean)
      : Module(scope), patch_tokens_(patch_tokens), by_mean_(by_mean) {}

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    if (pass.watches(patch_tokens_)) pass.keep(patch_tokens_, tokens.slice(1, 1));
    return by_mean_ ? tokens.slice(1, 1).mean(1) : tokens.select(1, 0).contiguous();
  }

  size_t patch_tokens_;
  bool by_mean_;
};

// It gives the class token, and so leaves out the patches' last steps unless a hook could see them.
class PooledByToken : public Module {
 public:
  PooledByToken(const Scope& scope, VitStages stages, TransformerBlocks blocks, size_t patch_tokens)
      : Module(scope), stages_(std::move(stages)), blocks_(std::move(blocks)), patch_tokens_(patch_tokens) {}

 private:
  Tensor forward(const Tensor& images, Pass& pass) const override {
    const bool is_seen = pass.watches_within(blocks_.last) || pass.watches(blocks_.last) ||
                         pass.watches(blocks_.all_tokens->id()) || pass.watches(stages_.norm->id()) ||
                         pass.watches(patch_tokens_);
    const Module& blocks = is_seen ? *blocks_.all_tokens : *blocks_.class_token;
    return (*stages_.pool)((*stages_.norm)(blocks((*stages_.embed)(images, pass), pass), pass), pass);
  }

  VitStages stages_;
  TransformerBlocks blocks_;
  size_t patch_tokens_;
};

}  // namespace

Trunk make_vit(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  const Options& options = trunk.options;
  const int64_t width = options.integer("width");
  const int64_t patch = patch_size(options, input.image_size);
  const TransformerSpec design{width,
                               options.integer("depth"),
                               options.integer("heads"),
                               input.type,
                               scope.name.starts_with("teacher.") ? 0 : options.number("drop_path"),
                               options.flag("checkpointing")};
  const Layer embed = std::make_shared<PatchEmbed>(scope.child("patch_embed"), scope, input, patch, width);
  const TransformerBlocks blocks = transformer_blocks(scope.child("blocks"), design);
  const bool by_mean = options.text("pool") == "mean";
  const size_t patch_tokens = scope.add_probe("patch_tokens");
  const VitStages stages{embed, blocks.all_tokens, layer_norm(scope.child("norm"), width, input.type),
                         std::make_shared<TokenPool>(scope.child("pool"), patch_tokens, by_mean), patch};
  if (by_mean) return {sequence(scope, {embed, blocks.all_tokens, stages.norm, stages.pool}), width, stages};
  return {std::make_shared<PooledByToken>(scope, stages, blocks, patch_tokens), width, stages};
}

}  // namespace core
