// MAE: the trunk sees a few of a view's patches, and a small decoder must reconstruct the rest.
//
// Patches stay in their shuffled order, the seen ones first. Attention knows no order, so only the positions that are
// added to them need to be shuffled alike.
#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>

#include "core/engine/methods/masks.hpp"
#include "core/engine/methods/method.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/positions.hpp"
#include "core/engine/nn/transformer.hpp"

namespace core {
namespace {

class Mae : public Method {
 public:
  Mae(const Options& options, const Scope& head, const Trunk& trunk)
      : trunk_(trunk.stages.value()),
        trunk_id_(trunk.id),
        width_(options.integer("decoder_width")),
        mask_ratio_(options.number("mask_ratio")),
        normalizes_(options.flag("normalize_pixels")),
        narrow_(linear(head.child("embed"), trunk.features, width_, Bias::kYes, Init::kXavier)),
        mask_(decoder_mask(head.child("mask"), width_)) {
    const TransformerSpec blocks{width_, options.integer("decoder_depth"), options.integer("decoder_heads"),
                                 trunk.input.type};
    const int64_t pixels = trunk_.patch_size * trunk_.patch_size * trunk.input.channels;
    decoder_ = sequence(head, {transformer_blocks(head.child("blocks"), blocks).all_tokens,
                               layer_norm(head.child("norm"), width_, trunk.input.type),
                               linear(head.child("predict"), width_, pixels, Bias::kYes, Init::kXavier)});
  }

  Outputs forward(const Tensors& views, Pass& pass) const override {
    Outputs outputs;
    for (pass.view = 0; pass.view < views.size(); ++pass.view) reconstruct(views[pass.view], pass, outputs);
    return outputs;
  }

  bool looks_across_batch() const override { return false; }

  // Outputs are [images, hidden patches, pixels].
  Loss loss(const Outputs& outputs, const Knobs& /*knobs*/, Collectives& /*collectives*/) const override {
    Tensor sum = outputs.fixed.front().new_zeros({});
    for (size_t view = 0; view < outputs.fixed.size(); ++view)
      sum = sum + F::patch_errors(outputs.trained[view], outputs.fixed[view], normalizes_);
    return {sum / static_cast<double>(outputs.fixed.size())};
  }

 private:
  void reconstruct(const Tensor& images, Pass& pass, Outputs& outputs) const {
    const int64_t side = images.size(2) / trunk_.patch_size;
    const int64_t count = side * side;
    const auto seen =
        std::clamp(static_cast<int64_t>(static_cast<double>(count) * (1 - mask_ratio_)), int64_t{1}, count - 1);
    const Tensor shuffled = pass.noise(trunk_id_, images.size(0), count).argsort(/*stable=*/true, 1);
    const Tensor order = at::cat({shuffled.new_zeros({images.size(0), 1}), shuffled + 1}, 1);  // of tokens

    Tensor tokens = trunk_.keep_patches(trunk_.embed(images, {}, pass), shuffled.slice(1, 0, seen), pass);
    tokens = trunk_.encode(tokens, pass);
    pass.keep(trunk_id_, (*trunk_.pool)(tokens, pass));
    if (trunk_.prefix > 1) tokens = at::cat({tokens.slice(1, 0, 1), tokens.slice(1, trunk_.prefix)}, 1);

    const Tensor positions =
        pick(wave_positions(side, width_, images.device()).expand({images.size(0), -1, -1}), order);
    const Tensor known = (*narrow_)(tokens, pass) + positions.slice(1, 0, 1 + seen);
    const Tensor predicted = (*decoder_)(at::cat({known, (*mask_)(positions.slice(1, 1 + seen), pass)}, 1), pass);
    outputs.trained.push_back(predicted.slice(1, 1 + seen));
    outputs.fixed.push_back(pick(patches_of(images, trunk_.patch_size), shuffled.slice(1, seen)));
  }

  VitStages trunk_;
  size_t trunk_id_;
  int64_t width_;
  double mask_ratio_;
  bool normalizes_;
  Layer narrow_;
  Layer mask_;
  Layer decoder_;
};

}  // namespace

std::unique_ptr<Method> make_mae(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return std::make_unique<Mae>(options, head, trunk);
}

}  // namespace core
