// VICReg: the two views' embeddings must be close, while over the batch each feature varies, and no two vary together.
#include <cmath>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

// One view's terms that are of the whole batch.
Tensor regularisation(const Tensor& embeddings, const Knobs& knobs) {
  // Products of these columns are covariances.
  const Tensor scaled = (embeddings - embeddings.mean(0)) / std::sqrt(embeddings.size(0) - 1);
  const Tensor shortfall = (1 - (scaled.square().sum(0) + 1e-4).sqrt()).relu().mean();
  const Tensor covariance = off_diagonal_squares(scaled, scaled) / embeddings.size(1);
  return knobs.at("variance_weight") * shortfall / 2 + knobs.at("covariance_weight") * covariance;
}

class VicReg : public Method {
 public:
  VicReg(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, static_cast<int>(options.integer("head_layers"))))} {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensor& a = outputs.trained[0];
    const Tensor& b = outputs.trained[1];
    return {knobs.at("invariance_weight") * (a - b).square().mean(1) + regularisation(a, knobs) +
            regularisation(b, knobs)};
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Method> make_vicreg(const Options& options, const Scope& head, const Trunk& trunk,
                                    const Task& /*task*/) {
  return std::make_unique<VicReg>(options, head, trunk);
}

}  // namespace core
