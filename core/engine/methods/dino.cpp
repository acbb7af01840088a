// DINO: the teacher sorts the first two views into prototypes, and every other view must predict its distribution.
// Centring keeps one prototype from taking all, and a low temperature keeps the distribution from flattening.
#include <ATen/ops/zeros.h>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

MlpSpec dino_head(const Options& options, const Trunk& trunk) {
  MlpSpec spec = head_spec(options, trunk, 3);
  spec.activation = Activation::kGelu;
  return spec;
}

class Dino : public Method {
 public:
  Dino(const Options& options, const Scope& head, const Trunk& trunk)
      : student_{trunk.layers, mlp(head, dino_head(options, trunk)),
                 prototypes(head.registry.add_module("prototypes"), options)},
        teacher_(head.registry, trunk, dino_head(options, trunk)),
        center_(
            head.registry.add_buffer(head, "center", at::zeros({options.integer("prototypes")}), Changes::kInUpdate)) {
    teacher_.add("prototypes", [&](const Scope& scope) { return prototypes(scope, options); });
  }

  Outputs forward(const Tensors& views, Pass& pass) const override {
    return {run_views(student_, views, pass), teacher_(std::span(views).first(2), pass)};
  }

  bool looks_across_batch() const override { return false; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    Tensors targets;
    for (const Tensor& scores : outputs.fixed)
      targets.push_back(((scores - center_) / knobs.at("teacher_temperature")).softmax(1));
    return {crossed_entropies(outputs.trained, targets, knobs.at("temperature")),
            {.sums = {(outputs.fixed[0] + outputs.fixed[1]).sum(0)}}};
  }

  void after_update(const SavedForUpdate& saved, int64_t images, const Knobs& knobs) const override {
    center_.lerp_(saved.sums.front() / (2 * images), 1 - std::min(knobs.at("center_momentum"), 1.0));
    teacher_.follow(knobs);
  }

 private:
  std::vector<Layer> student_;
  Teacher teacher_;
  Tensor center_;  // [prototypes]
};

}  // namespace

std::unique_ptr<Method> make_dino(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return std::make_unique<Dino>(options, head, trunk);
}

}  // namespace core
