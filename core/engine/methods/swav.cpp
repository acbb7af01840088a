// SwAV: the first two views are each assigned to prototypes, evenly over the batch, and every other view must predict
// that assignment.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class Swav : public Method {
 public:
  Swav(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 2)),
                prototypes(head.registry.add_module("prototypes"), options)},
        rounds_(options.integer("sinkhorn_rounds")) {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensors& scores = outputs.trained;  // each [images, prototypes]
    const double epsilon = knobs.at("sinkhorn_epsilon");
    return {
        crossed_entropies(scores, {assign(scores[0], epsilon), assign(scores[1], epsilon)}, knobs.at("temperature"))};
  }

 private:
  // Sinkhorn's rounds, in logarithms so that no epsilon overflows: every prototype gets the same mass, and then every
  // image a mass of 1.
  Tensor assign(const Tensor& scores, double epsilon) const {
    Tensor masses = scores.detach() / epsilon;
    for (int64_t round = 0; round < rounds_; ++round) masses = masses.log_softmax(0).log_softmax(1);
    return masses.exp();
  }

  std::vector<Layer> layers_;
  int64_t rounds_;
};

}  // namespace

std::unique_ptr<Method> make_swav(const Options& options, const Scope& head, const Trunk& trunk) {
  return std::make_unique<Swav>(options, head, trunk);
}

}  // namespace core
