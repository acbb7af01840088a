// timm's VisionTransformer, without the classifier, and with what DINOv2 and DINOv3 add to it.
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "core/config/trunks/vit.hpp"
#include "core/engine/cuda/fused.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/positions.hpp"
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
    if (takes_untried_paths(images.device()) && !images.requires_grad()) {
      const Tensor weight = gpu::unfolded_weight(pass.use(weight_, images.scalar_type()));
      return F::linear(gpu::unfold(images, patch_, patch_, 0).flatten(1, 2), weight,
                       pass.use(bias_, images.scalar_type()));
    }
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
  // In timm, the tokens and the positions are the trunk's own.
  PatchEmbed(const Scope& scope, const Scope& trunk, const TrunkInput& input, const Options& options)
      : Module(scope),
        patch_(patch_size(options, input.image_size)),
        head_size_(options.integer("width") / options.integer("heads")),
        antialias_(options.flag("antialias")) {
    const int64_t width = options.integer("width");
    const auto add = [&](const char* name, const Tensor& value) {
      return trunk.registry.add_parameter(trunk, name, value);
    };
    class_token_ = add("cls_token", draw(trunk, {1, 1, width}, 0.02));
    if (options.text("positions") == "learned")
      positions_ = add("pos_embed", wave_positions(input.image_size / patch_, width, at::kCPU));
    if (const int64_t count = options.integer("registers"); count > 0)
      registers_ = add("reg_token", draw(trunk, {1, count, width}, 0.02));
    if (options.flag("mask_token")) mask_token_ = add("mask_token", at::zeros({1, width}));
    projection_ = std::make_shared<PatchProjection>(scope.child("proj"), input.channels, patch_, width);
  }

  Tensor masked(const Tensor& images, const Tensor& hidden, Pass& pass) const {
    return as_call(pass, [&] { return tokens_of(images, hidden, pass); });
  }

 private:
  Tensor forward(const Tensor& images, Pass& pass) const override { return tokens_of(images, {}, pass); }

  Tensor tokens_of(const Tensor& images, const Tensor& hidden, Pass& pass) const {
    const int64_t rows = images.size(2) / patch_;
    const int64_t columns = images.size(3) / patch_;
    const auto for_each_image = [&](Weight weight) { return pass.use(weight).expand({images.size(0), -1, -1}); };
    const Tensor first = for_each_image(class_token_);
    const Tensor positions =
        positions_ ? resized_positions(pass.use(*positions_), rows, columns, antialias_) : Tensor();
    Tensor patches = (*projection_)(images, pass);
    if (hidden.defined()) patches = at::where(hidden.unsqueeze(2), pass.use(mask_token_.value()), patches);
    Tensor tokens = F::join_tokens(first, patches, positions);
    if (registers_) tokens = at::cat({tokens.slice(1, 0, 1), for_each_image(*registers_), tokens.slice(1, 1)}, 1);
    pass.rotation = positions_
                        ? Tensor()
                        : rope_angles(tokens.size(1) - (rows * columns), rows, columns, head_size_, images.device());
    return tokens;
  }

  int64_t patch_;
  int64_t head_size_;
  bool antialias_;
  Weight class_token_{};
  std::optional<Weight> positions_;
  std::optional<Weight> registers_;
  std::optional<Weight> mask_token_;
  Layer projection_;
};

// Tokens to features: the class token, or the mean of the patches.
class TokenPool : public Module {
 public:
  TokenPool(const Scope& scope, size_t patch_tokens, int64_t prefix, bool by_mean)
      : Module(scope), patch_tokens_(patch_tokens), prefix_(prefix), by_mean_(by_mean) {}

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    if (pass.watches(patch_tokens_)) pass.keep(patch_tokens_, tokens.slice(1, prefix_));
    return by_mean_ ? tokens.slice(1, prefix_).mean(1) : tokens.select(1, 0).contiguous();
  }

  size_t patch_tokens_;
  int64_t prefix_;
  bool by_mean_;
};

// A trunk that pools by its class token leaves out the last steps of other tokens, unless a hook could see them.
bool sees_last_tokens(const VitStages& stages, const TransformerBlocks& blocks, size_t patch_tokens, const Pass& pass) {
  return pass.watches_within(blocks.last) || pass.watches(blocks.last) || pass.watches(blocks.all_tokens->id()) ||
         pass.watches(stages.norm->id()) || pass.watches(patch_tokens);
}

SparseFeatures encode_all(const VitStages& stages, const Tensor& tokens, const Tensor& places, Pass& pass) {
  const Tensor all = stages.encode(tokens, pass);
  return {(*stages.pool)(all, pass), all.flatten(0, 1).index_select(0, places)};
}

SparseFeatures encode_only(const VitStages& stages, const Module& blocks, const Tensor& tokens, const Tensor& places,
                           Pass& pass) {
  const int64_t images = tokens.size(0);
  pass.kept_places = at::cat({at::arange(images, places.options()) * tokens.size(1), places});
  const Tensor some = (*stages.norm)(blocks(tokens, pass), pass);
  pass.kept_places.reset();
  return {(*stages.pool)(some.slice(0, 0, images), pass), some.slice(0, images).squeeze(1)};
}

class PooledByToken : public Module {
 public:
  PooledByToken(const Scope& scope, VitStages stages, TransformerBlocks blocks, size_t patch_tokens)
      : Module(scope), stages_(std::move(stages)), blocks_(std::move(blocks)), patch_tokens_(patch_tokens) {}

 private:
  Tensor forward(const Tensor& images, Pass& pass) const override {
    const bool is_seen = sees_last_tokens(stages_, blocks_, patch_tokens_, pass);
    const Module& blocks = is_seen ? *blocks_.all_tokens : *blocks_.some_tokens;
    return (*stages_.pool)((*stages_.norm)(blocks(stages_.embed(images, {}, pass), pass), pass), pass);
  }

  VitStages stages_;
  TransformerBlocks blocks_;
  size_t patch_tokens_;
};

}  // namespace

Trunk make_vit(const Component& trunk, const Scope& scope, const TrunkInput& input) {
  const Options& options = trunk.options;
  const TransformerSpec design{.width = options.integer("width"),
                               .depth = options.integer("depth"),
                               .heads = options.integer("heads"),
                               .type = input.type,
                               .drop_path = scope.name.starts_with("teacher.") ? 0 : options.number("drop_path"),
                               .checkpointing = options.flag("checkpointing"),
                               .mlp_width = mlp_width(options),
                               .is_gated = options.text("mlp") == "swiglu",
                               .layer_scale = options.number("layer_scale"),
                               .epsilon = options.number("norm_eps"),
                               .has_rope = options.text("positions") == "rope",
                               .lora_rank = options.integer("lora_rank"),
                               .lora_blocks = lora_blocks(options)};
  const auto embed = std::make_shared<PatchEmbed>(scope.child("patch_embed"), scope, input, options);
  const TransformerBlocks blocks = transformer_blocks(scope.child("blocks"), design);
  const bool by_mean = options.text("pool") == "mean";
  const size_t patch_tokens = scope.add_probe("patch_tokens");
  const int64_t prefix = 1 + options.integer("registers");
  VitStages stages{
      [embed](const Tensor& images, const Tensor& hidden, Pass& pass) { return embed->masked(images, hidden, pass); },
      blocks.all_tokens,
      layer_norm(scope.child("norm"), design.width, input.type, design.epsilon),
      std::make_shared<TokenPool>(scope.child("pool"), patch_tokens, prefix, by_mean),
      patch_size(options, input.image_size),
      prefix};
  // A GPU computes all tokens, which keeps its shapes fixed.
  stages.encode_some = [=](const Tensor& tokens, const Tensor& places, Pass& pass) {
    const bool needs_all =
        by_mean || is_accelerator(tokens.device()) || sees_last_tokens(stages, blocks, patch_tokens, pass);
    return needs_all ? encode_all(stages, tokens, places, pass)
                     : encode_only(stages, *blocks.some_tokens, tokens, places, pass);
  };
  const auto dense = [stages, id = scope.id](const Tensor& images, Pass& pass) {
    const Tensor tokens = stages.encode(stages.embed(images, {}, pass), pass);
    DenseFeatures result{(*stages.pool)(tokens, pass),
                         tokens.slice(1, stages.prefix).unflatten(1, {images.size(2) / stages.patch_size, -1})};
    pass.keep(id, result.features);
    return result;
  };
  const Layer layers = by_mean ? sequence(scope, {embed, blocks.all_tokens, stages.norm, stages.pool})
                               : std::make_shared<PooledByToken>(scope, stages, blocks, patch_tokens);
  // The last block's map is the probe that was made just before that of the patch tokens.
  return {layers, design.width, dense, stages, patch_tokens - 1};
}

}  // namespace core
