// SimCLR: each view must pick the other view of its image out of all views in the batch.
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/engine/methods/networks.hpp"
#include "core/engine/operations.hpp"

namespace core {
namespace {

constexpr int64_t kMostScores = 1 << 22;  // held at once, however large the batch

// `units` is [anchors, outputs], and an anchor's partner is half of the anchors away. Gives each anchor's cross
// entropy, and the gradient of their mean for the units.
std::pair<Tensor, Tensor> contrast(const Tensor& units, double temperature) {
  const int64_t anchors = units.size(0);
  const Tensor losses = units.new_empty({anchors});
  const Tensor gradient = at::zeros_like(units);
  const int64_t most_rows = std::max<int64_t>(kMostScores / anchors, 1);
  for (const int64_t half : {int64_t{0}, anchors / 2}) {
    for (int64_t first = half; first < half + (anchors / 2); first += most_rows) {
      const int64_t count = std::min(most_rows, half + (anchors / 2) - first);
      const Tensor rows = units.narrow(0, first, count);
      const Tensor scores = (rows / temperature).mm(units.t());  // [count, anchors]
      scores.diagonal(first).fill_(-std::numeric_limits<float>::infinity());
      const Tensor slopes = scores.log_softmax(1);
      const Tensor partners = slopes.diagonal((first + (anchors / 2)) % anchors).narrow(0, 0, count);
      losses.narrow(0, first, count).copy_(partners.neg());
      slopes.exp_();
      partners.sub_(1);
      gradient.narrow(0, first, count).addmm_(slopes, units);
      gradient.addmm_(slopes.t(), rows);
    }
  }
  return {losses, gradient.div_(temperature * static_cast<double>(anchors))};
}

class SimClr : public Method {
 public:
  SimClr(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 2, Ending::kNorm))} {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs) const override {
    const Tensor rows = at::cat(outputs.trained);  // [anchors, outputs]
    const Tensor units = unit_rows(rows);
    const auto [losses, slopes] = contrast(units.detach(), knobs.at("temperature"));
    const Tensor gradient = gradients_of((units * slopes).sum(), {rows}).front();
    return {losses.view({2, -1}).mean(0), {}, gradient.chunk(2)};
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Method> make_simclr(const Options& options, const Scope& head, const Trunk& trunk) {
  return std::make_unique<SimClr>(options, head, trunk);
}

}  // namespace core
