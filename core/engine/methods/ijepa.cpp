// I-JEPA: from some of a view's patches, a narrow transformer must predict the teacher's tokens for blocks of the
// others.
//
// The blocks have one size in each update, and the context as many patches as can never be in a block. So all images
// have as many tokens, however the batch is split.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/smooth_l1_loss.h>

#include <algorithm>
#include <numeric>

#include "core/engine/methods/masks.hpp"
#include "core/engine/methods/networks.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/positions.hpp"
#include "core/engine/nn/transformer.hpp"

namespace core {
namespace {

class IJepa : public Method {
 public:
  IJepa(const Options& options, const Scope& head, const Trunk& trunk, const Task& task)
      : trunk_(trunk),
        seed_(task.settings.seed),
        width_(options.integer("predictor_width")),
        targets_(options.integer("targets")),
        target_scale_(options.numbers("target_scale")),
        narrow_(linear(head.child("embed"), trunk.features, width_, Bias::kYes, Init::kXavier)),
        mask_(decoder_mask(head.child("mask"), width_)),
        predictor_(sequence(
            head, {transformer_blocks(head.child("blocks"), {width_, options.integer("predictor_depth"),
                                                             options.integer("predictor_heads"), trunk.input.type})
                       .all_tokens,
                   layer_norm(head.child("norm"), width_, trunk.input.type),
                   linear(head.child("predict"), width_, trunk.features, Bias::kYes, Init::kXavier)})),
        teacher_(head.registry, trunk),
        updates_(update_counter(head)) {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    Outputs outputs;
    for (pass.view = 0; pass.view < views.size(); ++pass.view) predict(views[pass.view], pass, outputs);
    return outputs;
  }

  bool looks_across_batch() const override { return false; }

  // Outputs are [images, patches of all blocks, features].
  Loss loss(const Outputs& outputs, const Knobs& /*knobs*/, Collectives& /*collectives*/) const override {
    Tensor sum = outputs.fixed.front().new_zeros({});
    for (size_t view = 0; view < outputs.fixed.size(); ++view) {
      const Tensor target = at::layer_norm(outputs.fixed[view], outputs.fixed[view].size(2));
      sum = sum + at::smooth_l1_loss(outputs.trained[view], target, at::Reduction::None).mean({1, 2});
    }
    return {sum / static_cast<double>(outputs.fixed.size())};
  }

  void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& knobs) const override {
    updates_.add_(1);
    teacher_.follow(knobs);
  }

 private:
  struct Places {
    Tensor context;  // [images, some]
    Tensor targets;  // [images, targets, patches of a block]
  };

  Places choose(int64_t images, int64_t side, const Pass& pass) const {
    const int64_t count = side * side;
    const auto patches = static_cast<double>(count);
    Random of_update{seed_, static_cast<uint64_t>(updates_.item<int64_t>())};
    const double area = of_update.uniform(target_scale_[0], target_scale_[1]) * patches;
    const PatchBlock block = PatchBlock::of(area, of_update.uniform(0.75, 1.5), side - 1);
    const int64_t seen = std::max<int64_t>(count - (targets_ * block.height * block.width), 1);
    std::vector<int64_t> context;
    std::vector<int64_t> targets;
    for (int64_t image = 0; image < images; ++image) {
      Random random = pass.random(trunk_.id, image);
      // The context is taken from a large block first, then from around that, and from a target only if it must be.
      std::vector<double> ranks(count);
      for (double& rank : ranks) rank = random.uniform(1, 2);
      for (const int64_t patch : PatchBlock::of(random.uniform(0.85, 1) * patches, 1, side).placed(side, random))
        --ranks[patch];
      for (int64_t target = 0; target < targets_; ++target) {
        for (const int64_t patch : block.placed(side, random)) ranks[targets.emplace_back(patch)] += 2;
      }
      std::vector<int64_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](int64_t patch) { return ranks[patch]; });
      context.insert(context.end(), order.begin(), order.begin() + seen);
    }
    return {tensor_from<int64_t>(context, {images, seen}, updates_.device()),
            tensor_from<int64_t>(targets, {images, targets_, block.height * block.width}, updates_.device())};
  }

  void predict(const Tensor& view, Pass& pass, Outputs& outputs) const {
    const VitStages& stages = trunk_.stages.value();
    const int64_t images = view.size(0);
    const int64_t side = view.size(2) / stages.patch_size;
    const auto [context, targets] = choose(images, side, pass);
    const Tensor tokens = stages.encode(stages.keep_patches(stages.embed(view, {}, pass), context, pass), pass);
    pass.keep(trunk_.id, (*stages.pool)(tokens, pass));

    const Tensor positions = wave_positions(side, width_, view.device()).slice(1, 1).expand({images, -1, -1});
    const Tensor known = (*narrow_)(tokens.slice(1, stages.prefix), pass) + pick(positions, context);
    const Tensor wanted = (*mask_)(pick(positions, targets.flatten(1)), pass).unflatten(1, {targets_, -1});
    // Each block is predicted by itself, as if it were another view.
    const Tensor all = at::cat({known.repeat({targets_, 1, 1}), wanted.transpose(0, 1).flatten(0, 1)}, 1);
    const Tensor predicted = (*predictor_)(all, pass).slice(1, context.size(1));
    outputs.trained.push_back(predicted.unflatten(0, {targets_, images}).transpose(0, 1).flatten(1, 2));

    const at::NoGradGuard no_gradients;
    outputs.fixed.push_back(pick(teacher_.trunk().dense(view, pass).patches.flatten(1, 2), targets.flatten(1)));
  }

  Trunk trunk_;
  uint64_t seed_;
  int64_t width_;
  int64_t targets_;
  std::vector<double> target_scale_;
  Layer narrow_;
  Layer mask_;
  Layer predictor_;
  Teacher teacher_;
  Tensor updates_;
};

}  // namespace

std::unique_ptr<Method> make_ijepa(const Options& options, const Scope& head, const Trunk& trunk, const Task& task) {
  return std::make_unique<IJepa>(options, head, trunk, task);
}

}  // namespace core
