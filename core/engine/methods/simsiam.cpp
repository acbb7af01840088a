// SimSiam: from each view, predict the embedding of the other, through which no gradient goes.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class SimSiam : public Method {
 public:
  SimSiam(const Options& options, const Scope& head, const Trunk& trunk)
      : encoder_{trunk.layers, mlp(head, head_spec(options, trunk, 3, Ending::kNormWithoutGain))},
        predictor_(predictor(head.registry, options)) {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    const Tensors embeddings = run_views(encoder_, views, pass);
    return {run_views({predictor_}, embeddings, pass), embeddings};
  }

  bool looks_across_batch() const override { return false; }

  Loss loss(const Outputs& outputs, const Knobs& /*knobs*/, Collectives& /*collectives*/) const override {
    return {crossed_cosines(outputs.trained, outputs.fixed)};
  }

 private:
  std::vector<Layer> encoder_;
  Layer predictor_;
};

}  // namespace

std::unique_ptr<Method> make_simsiam(const Options& options, const Scope& head, const Trunk& trunk,
                                     const Task& /*task*/) {
  return std::make_unique<SimSiam>(options, head, trunk);
}

}  // namespace core
