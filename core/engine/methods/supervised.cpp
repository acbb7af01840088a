// Supervised training, to fine-tune a trunk: a linear layer tells the class of each view.
#include "core/engine/methods/networks.hpp"
#include "core/engine/nn/layers.hpp"

namespace core {
namespace {

class Supervised : public Method {
 public:
  Supervised(const Options& /*options*/, const Scope& head, const Trunk& trunk, const Task& task)
      : layers_{trunk.layers, linear(head, trunk.features, task.data.classes, Bias::kYes)} {}

  Outputs forward(const Tensors& views, Pass& pass) const override {
    return {run_views(layers_, views, pass), {pass.labels()}};
  }

  bool looks_across_batch() const override { return false; }

  // An image without a label counts as 0.
  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensor labels = outputs.fixed.front().to(at::kLong);
    const double smoothing = knobs.at("label_smoothing");
    Tensor sum = outputs.fixed.front().new_zeros({});
    for (const Tensor& scores : outputs.trained) {
      const Tensor logarithms = scores.log_softmax(1);
      const Tensor right = logarithms.gather(1, labels.clamp_min(0).unsqueeze(1)).squeeze(1);
      sum = sum - (1 - smoothing) * right - smoothing * logarithms.mean(1);
    }
    return {sum * labels.ge(0) / static_cast<double>(outputs.trained.size())};
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Method> make_supervised(const Options& options, const Scope& head, const Trunk& trunk,
                                        const Task& task) {
  return std::make_unique<Supervised>(options, head, trunk, task);
}

}  // namespace core
