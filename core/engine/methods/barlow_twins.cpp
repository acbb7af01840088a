// Barlow Twins: over the batch, each feature must correlate with itself in the other view, and with no other.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

// As BatchNorm without a gain, and over the root of the batch, so that products of columns are correlations. In
// doubles, where the square of no float overflows.
Tensor standardised(const Tensor& embeddings) {
  const Tensor wide = embeddings.to(at::kDouble);
  const Tensor centred = wide - wide.mean(0);
  return (centred * ((centred.square().mean(0) + 1e-5) * embeddings.size(0)).rsqrt()).to(at::kFloat);
}

class BarlowTwins : public Method {
 public:
  BarlowTwins(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 3))} {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  // No part of it belongs to one image, so each is given all of it.
  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensor a = standardised(outputs.trained[0]);
    const Tensor b = standardised(outputs.trained[1]);
    const Tensor invariance = ((a * b).sum(0) - 1).square().sum();
    const Tensor whole =
        knobs.at("invariance_weight") * invariance + knobs.at("redundancy_weight") * off_diagonal_squares(a, b);
    return {whole.expand({a.size(0)})};
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Method> make_barlow_twins(const Options& options, const Scope& head, const Trunk& trunk,
                                          const Task& /*task*/) {
  return std::make_unique<BarlowTwins>(options, head, trunk);
}

}  // namespace core
