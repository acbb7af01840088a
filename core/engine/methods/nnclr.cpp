// NNCLR: an embedding's nearest neighbour among earlier ones must pick the other view's prediction out of the batch's.
#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class Nnclr : public Method {
 public:
  Nnclr(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 3, Ending::kNorm))},
        predictor_(predictor(head.registry, options)),
        queue_(queue_of(head, options.integer("queue_size"), options.integer("output_size"))) {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    const Tensors embeddings = run_views(layers_, views, pass);
    return {run_views({predictor_}, embeddings, pass), {embeddings[0].detach(), embeddings[1].detach()}};
  }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const auto of_view = [&](size_t view) {
      const Tensor neighbours = queue_.index_select(0, F::normalize(outputs.fixed[view]).mm(queue_.t()).argmax(1));
      return info_nce(neighbours, outputs.trained[1 - view], knobs.at("temperature"));
    };
    return {(of_view(0) + of_view(1)) / 2, {{F::normalize(outputs.fixed[0])}}};
  }

  void after_update(const SavedForUpdate& saved, int64_t /*images*/, const Knobs& /*knobs*/) const override {
    enqueue(queue_, saved.rows.front());
  }

 private:
  std::vector<Layer> layers_;
  Layer predictor_;
  Tensor queue_;  // [queue_size, outputs]
};

}  // namespace

std::unique_ptr<Method> make_nnclr(const Options& options, const Scope& head, const Trunk& trunk,
                                   const Task& /*task*/) {
  return std::make_unique<Nnclr>(options, head, trunk);
}

}  // namespace core
