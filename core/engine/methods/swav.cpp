// SwAV: the first two views are each assigned to prototypes, evenly over the batch, and every other view must predict
// that assignment.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class Swav : public Method {
 public:
  Swav(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 2))},
        prototypes_(prototypes(head.registry.add_module("prototypes"), options)),
        type_(trunk.input.type),
        rounds_(options.integer("sinkhorn_rounds")),
        queue_start_(options.integer("queue_start")) {
    if (options.integer("queue_size") == 0) return;
    const Shape shape = {options.integer("queue_size"), 2, options.integer("output_size")};
    queue_ = head.registry.add_buffer(head, "queue", at::zeros(shape), Changes::kInUpdate);
    updates_ = update_counter(head);
  }

  Outputs forward(const Tensors& views, Pass& pass) const override {
    if (!queue_.defined()) return {run_views({layers_[0], layers_[1], prototypes_}, views, pass)};
    const Tensors embeddings = run_views(layers_, views, pass);
    Outputs outputs{run_views({prototypes_}, embeddings, pass),
                    {at::stack({embeddings[0], embeddings[1]}, 1).detach()}};
    const at::NoGradGuard no_gradients;
    const Tensor scores = pass.unwatched([&] { return (*prototypes_)(queue_.flatten(0, 1).to(type_), pass); });
    outputs.shared_fixed = {scores.unflatten(0, {-1, 2})};
    return outputs;
  }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensors& scores = outputs.trained;  // each [images, prototypes]
    const int64_t images = scores[0].size(0);
    const int64_t updates = queue_.defined() ? updates_.item<int64_t>() : 0;
    Tensors targets;
    for (int64_t view = 0; view < 2; ++view) {
      Tensor all = scores[view].detach();
      if (updates > 0 && updates >= queue_start_)
        all = at::cat({all, outputs.shared_fixed[0].select(1, view).slice(0, 0, updates * images)});
      targets.push_back(assign(all, knobs.at("sinkhorn_epsilon")).narrow(0, 0, images));
    }
    return {crossed_entropies(scores, targets, knobs.at("temperature")), {outputs.fixed}};
  }

  void after_update(const SavedForUpdate& saved, int64_t /*images*/, const Knobs& /*knobs*/) const override {
    if (!queue_.defined()) return;
    enqueue(queue_, F::normalize(saved.rows.front().flatten(0, 1)).unflatten(0, {-1, 2}));
    updates_.add_(1);
  }

 private:
  // Sinkhorn's rounds, in logarithms so that no epsilon overflows: every prototype gets the same mass, and then every
  // image a mass of 1.
  Tensor assign(const Tensor& scores, double epsilon) const {
    Tensor masses = scores / epsilon;
    for (int64_t round = 0; round < rounds_; ++round) masses = masses.log_softmax(0).log_softmax(1);
    return masses.exp();
  }

  std::vector<Layer> layers_;
  Layer prototypes_;
  at::ScalarType type_;
  int64_t rounds_;
  int64_t queue_start_;
  Tensor queue_;  // [queue_size, 2, outputs]; these two only with a queue
  Tensor updates_;
};

}  // namespace

std::unique_ptr<Method> make_swav(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return std::make_unique<Swav>(options, head, trunk);
}

}  // namespace core
