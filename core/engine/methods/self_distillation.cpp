#include "core/engine/methods/self_distillation.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "core/engine/cuda/accelerator.hpp"
#include "core/engine/methods/masks.hpp"
#include "core/engine/methods/networks.hpp"
#include "core/engine/methods/prototype_loss.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"

namespace core {
namespace {

// An MLP, and the prototypes that its embeddings are scored against.
class ScoringHead {
 public:
  ScoringHead(const Scope& head, const Scope& prototypes, const Options& options, int64_t features, bool has_gains) {
    const int64_t hidden = options.integer("hidden_size");
    const Shape shape = {options.integer("prototypes"), options.integer("output_size")};
    layers_ = mlp(head, {{features, hidden, hidden, shape[1]}, false, Ending::kPlain, Activation::kGelu});
    directions_ = head.registry.add_parameter(prototypes, "weight", F::normalize(draw(prototypes, shape, 1)));
    if (has_gains) gains_ = head.registry.add_parameter(prototypes, "gain", at::ones({shape[0]}));
  }

  const Layer& layers() const { return layers_; }

  Tensor prototypes(Pass& pass) const {
    const Tensor directions = F::normalize(pass.use(directions_));
    return gains_ ? directions * pass.use(*gains_).unsqueeze(1) : directions;
  }

 private:
  Layer layers_;
  Weight directions_{};
  std::optional<Weight> gains_;
};

// The hidden patches of the two global views. Each image has room for the most that there can be, so that all outputs
// have a row per image. On a GPU the empty slots are computed too, so that the shapes are fixed for a graph.
struct HiddenPatches {
  Tensor hidden;   // [2 * images, patches]
  Tensor tokens;   // the place of each among all tokens of both views
  Tensor slots;    // and among [images, room]; undefined if `tokens` has all slots, in order
  Tensor weights;  // [images, room]: one over the count in its view, or 0 for an empty slot

  Tensor embedded(const Tensor& encoded, const Module& head, Pass& pass) const {
    const Tensor rows = pass.unwatched([&] { return head(encoded, pass); });
    if (!slots.defined()) return rows.unflatten(0, weights.sizes());
    const Tensor padded = rows.new_zeros({weights.numel() + 1, rows.size(1)}).index_copy(0, slots, rows);
    return padded.narrow(0, 0, weights.numel()).unflatten(0, weights.sizes());
  }
};

// Minus the logarithm of each row's distance to the nearest other, among unit rows.
Tensor koleo(const Tensor& features) {
  constexpr double kEpsilon = 1e-8;
  const Tensor units = F::normalize(features);
  const Tensor nearest = units.detach().mm(units.detach().t()).fill_diagonal_(-2).argmax(1);
  // A product, since the gradient of picking rows does not repeat exactly on a GPU.
  const Tensor choice = units.new_zeros({units.size(0), units.size(0)}).scatter_(1, nearest.unsqueeze(1), 1);
  return -(at::linalg_vector_norm(units - choice.mm(units) + kEpsilon, 2, 1) + kEpsilon).log();
}

class SelfDistillation : public Method {
 public:
  SelfDistillation(const Options& options, const Scope& head, const Trunk& trunk, SelfDistillationSpec spec)
      : spec_(std::move(spec)),
        trunk_(trunk),
        mask_probability_(options.number("mask_probability")),
        mask_ratio_(options.numbers("mask_ratio")),
        students_heads_(heads_under(
            head, [&](const char* name) { return head.registry.add_module(name); }, options)),
        teacher_(head.registry, trunk),
        teachers_heads_(heads_under(
            teacher_.scope().child("head"), [&](const char* name) { return teacher_.scope().child(name); }, options)) {
    for (const char* name : {"center", "patch_center"})
      centers_.push_back(
          head.registry.add_buffer(head, name, at::zeros({options.integer("prototypes")}), Changes::kInUpdate));
  }

  // Trained: each view's embedding, those of the hidden patches, and the first two views' features. Fixed: the
  // teacher's embeddings of those views and patches, and the patches' weights. Shared: each head's prototypes.
  Outputs forward(const Tensors& views, Pass& pass) const override {
    const Tensor global = at::cat({views[0], views[1]});
    pass.view = 0;
    const HiddenPatches patches = hide(global, pass);
    const VitStages& stages = trunk_.stages.value();
    const auto [pooled, tokens] = stages.encode_some(stages.embed(global, patches.hidden, pass), patches.tokens, pass);
    pass.keep(trunk_.id, pooled);
    Tensors features = pooled.chunk(2);
    std::ranges::move(run_views({trunk_.layers}, std::span(views).subspan(2), pass, 2), std::back_inserter(features));
    Outputs outputs{run_views({students_heads_.front().layers()}, features, pass)};
    outputs.trained.insert(outputs.trained.end(), {patches.embedded(tokens, *students_heads_.back().layers(), pass),
                                                   features[0], features[1]});
    for (const ScoringHead& head : students_heads_) outputs.shared_trained.push_back(head.prototypes(pass));

    const at::NoGradGuard no_gradients;
    pass.view = 0;
    const VitStages& teacher = teacher_.trunk().stages.value();
    const auto [teachers_features, teachers_tokens] =
        teacher.encode_some(teacher.embed(global, {}, pass), patches.tokens, pass);
    pass.keep(teacher_.trunk().layers->id(), teachers_features);
    outputs.fixed = (*teachers_heads_.front().layers())(teachers_features, pass).chunk(2);
    outputs.fixed.insert(outputs.fixed.end(),
                         {patches.embedded(teachers_tokens, *teachers_heads_.back().layers(), pass), patches.weights});
    for (const ScoringHead& head : teachers_heads_) outputs.shared_fixed.push_back(head.prototypes(pass));
    return outputs;
  }

  bool looks_across_batch() const override { return true; }

  // Each rank scores a share of the images, and of the hidden patches.
  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& collectives) const override {
    const Tensors& trained = outputs.trained;
    const auto views = std::ssize(trained) - 3;
    const int64_t images = trained[0].size(0);
    const Tensor weights = outputs.fixed[3].flatten();
    const auto units = [](const Tensor& rows) { return F::normalize(rows.flatten(0, 1)).view_as(rows); };

    const PrototypeRows of_views{units(at::stack(std::vector(trained.begin(), trained.begin() + views))),
                                 units(at::stack({outputs.fixed[0], outputs.fixed[1]})),
                                 weights.new_full({images}, 1 / static_cast<double>(2 * (views - 1) * images)),
                                 outputs.shared_trained.front(),
                                 outputs.shared_fixed.front(),
                                 trunk_.input.type};
    Loss loss;
    Tensor surrogate = weights.new_zeros({});
    loss.samples = add_term(of_views, 0, knobs, collectives, loss, surrogate) * images;
    const Tensor spread =
        spec_.has_koleo ? knobs.at("koleo_weight") * (koleo(trained[views + 1]) + koleo(trained[views + 2])) : Tensor();
    // This waits for a GPU, which then has only large kernels left to be given.
    if (const Tensor slots = weights.nonzero().squeeze(1); slots.numel() > 0) {
      const auto of_patches = [&](const Tensor& padded) {
        return units(padded.flatten(0, 1).index_select(0, slots).unsqueeze(0));
      };
      const PrototypeRows rows{
          of_patches(trained[views]),
          of_patches(outputs.fixed[2]),
          weights.index_select(0, slots) * (knobs.at("patch_weight") / static_cast<double>(2 * images)),
          outputs.shared_trained.back(),
          outputs.shared_fixed.back(),
          trunk_.input.type};
      const Tensor terms = add_term(rows, 1, knobs, collectives, loss, surrogate);
      loss.samples +=
          weights.new_zeros(weights.sizes()).index_copy_(0, slots, terms).view({images, -1}).sum(1) * images;
    }
    if (spec_.has_koleo) {
      loss.samples += spread.detach();
      surrogate = surrogate + spread.mean();
    }
    loss.gradients = gradients_of(surrogate, trained);
    // Every rank and step must go backward through the same weights, whether or not any patch is hidden.
    for (size_t i = 0; i < trained.size(); ++i) {
      if (!loss.gradients[i].defined()) loss.gradients[i] = trained[i].new_zeros(trained[i].sizes());
    }
    if (const Tensor& last = outputs.shared_trained.back();
        loss.shared_gradients.size() < outputs.shared_trained.size())
      loss.shared_gradients.push_back(last.new_zeros(last.sizes()));
    return loss;
  }

  void after_update(const SavedForUpdate& saved, int64_t /*images*/, const Knobs& knobs) const override {
    for (size_t i = 0; i < saved.rows.size(); ++i)
      centers_[i].lerp_(saved.rows[i], 1 - std::min(knobs.at("center_momentum"), 1.0));
    teacher_.follow(knobs);
  }

 private:
  template <class MakeScope>
  std::vector<ScoringHead> heads_under(const Scope& head, const MakeScope& scope_for, const Options& options) const {
    std::vector<ScoringHead> heads = {{head, scope_for("prototypes"), options, trunk_.features, spec_.has_gains}};
    const Scope patch_head = scope_for("patch_head");
    const Scope patch_prototypes = scope_for("patch_prototypes");
    if (spec_.has_patch_head)
      heads.emplace_back(patch_head, patch_prototypes, options, trunk_.features, spec_.has_gains);
    return heads;
  }

  HiddenPatches hide(const Tensor& global, const Pass& pass) const {
    const VitStages& stages = trunk_.stages.value();
    const int64_t images = global.size(0) / 2;
    const int64_t side = global.size(2) / stages.patch_size;
    const int64_t count = side * side;
    const auto patches_in = [count](double ratio) {
      return std::clamp<int64_t>(static_cast<int64_t>(ratio * static_cast<double>(count)), 1, count);
    };
    const int64_t most = patches_in(mask_ratio_[1]);
    const auto mask = [=, probability = mask_probability_, ratio = mask_ratio_](Random& random) {
      if (!random.chance(probability)) return std::vector<int64_t>();
      return blockwise_mask(side, patches_in(random.uniform(ratio[0], ratio[1])), random);
    };
    const Tensor chosen = pass.integers(trunk_.id, 2 * images, most, mask);
    const Tensor is_used = chosen.ge(0);
    const auto up_to = [&](int64_t end) { return at::arange(end, chosen.options()); };
    const auto by_image = [&](const Tensor& rows) { return rows.view({2, images, most}).transpose(0, 1).flatten(1); };
    HiddenPatches patches;
    patches.hidden =
        is_used.new_zeros({2 * images, count + 1}).scatter_(1, chosen.where(is_used, count), 1).narrow(1, 0, count);
    patches.weights = by_image(is_used.to(at::kFloat) / is_used.sum(1, true).clamp_min(1));
    // An empty slot names some token of its view, and gives it no gradient.
    const Tensor tokens =
        up_to(2 * images).unsqueeze(1) * (stages.prefix + count) + stages.prefix + chosen.where(is_used, up_to(most));
    if (takes_untried_paths(global.device())) {
      patches.tokens = by_image(tokens).flatten();
      return patches;
    }
    // A spare row goes through the heads too, so that they are called alike where nothing is hidden.
    const Tensor slots = up_to(tokens.numel()).view({images, 2, most}).transpose(0, 1).flatten(0, 1);
    patches.tokens = at::cat({tokens.new_zeros({1}), tokens.masked_select(is_used)});
    patches.slots = at::cat({tokens.new_full({1}, tokens.numel()), slots.masked_select(is_used)});
    return patches;
  }

  // `all` has the rows of all ranks. Gives each row's loss times its weight, and adds to `surrogate` a number that has
  // the gradient of their sum.
  Tensor add_term(const PrototypeRows& all, size_t term, const Knobs& knobs, Collectives& collectives, Loss& loss,
                  Tensor& surrogate) const {
    const Share own = share_of(all.weights.size(0), collectives.rank, collectives.size);
    PrototypeRows mine = all;
    mine.student = all.student.narrow(1, own.first, own.count);
    mine.teacher = all.teacher.narrow(1, own.first, own.count);
    mine.weights = all.weights.narrow(0, own.first, own.count);
    const double sharpness = knobs.at(term == 0 ? "teacher_temperature" : spec_.patch_temperature);
    const Tensor shifts = spec_.sinkhorn_rounds > 0
                              ? sinkhorn_shifts(mine, sharpness, spec_.sinkhorn_rounds, collectives)
                              : centers_[term] / -sharpness;
    const PrototypeLoss found = prototype_loss(mine, shifts, knobs.at("temperature"), sharpness);

    const Tensor terms = all.weights.new_zeros(all.weights.sizes());
    const Tensor slopes = all.weights.new_zeros(all.student.sizes());
    terms.narrow(0, own.first, own.count).copy_(found.rows * mine.weights);
    slopes.narrow(1, own.first, own.count).copy_(found.student_gradient);
    collectives.all_reduce(terms);
    collectives.all_reduce(slopes);
    surrogate = surrogate + (all.student * slopes).sum();
    if (term == 0 || spec_.has_patch_head) {
      loss.shared_gradients.push_back(found.prototypes_gradient);
    } else {
      loss.shared_gradients.front().add_(found.prototypes_gradient);
    }
    // Scores are linear in the embeddings, so their mean is that of the mean embedding.
    if (spec_.sinkhorn_rounds == 0)
      loss.saved.rows.push_back(all.teachers_prototypes.mv(all.teacher.mean(at::IntArrayRef{0, 1})));
    return terms;
  }

  SelfDistillationSpec spec_;
  Trunk trunk_;
  double mask_probability_;
  std::vector<double> mask_ratio_;
  std::vector<ScoringHead> students_heads_;  // for the views, and then for the patches unless they share it
  Teacher teacher_;
  std::vector<ScoringHead> teachers_heads_;
  Tensors centers_;  // for the views, and for the patches
};

}  // namespace

std::unique_ptr<Method> self_distillation(const Options& options, const Scope& head, const Trunk& trunk,
                                          const SelfDistillationSpec& spec) {
  return std::make_unique<SelfDistillation>(options, head, trunk, spec);
}

}  // namespace core
