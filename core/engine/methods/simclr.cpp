// SimCLR: each view must pick the other view of its image out of all views in the batch.
#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/engine/methods/networks.hpp"
#include "core/engine/nn/functional.hpp"

namespace core {
namespace {

constexpr int64_t kMostScores = 1 << 22;  // held at once, however large the batch

// `rows` is [anchors, outputs], and an anchor's partner is half of the anchors away. Gives each anchor's cross entropy,
// and the gradient of their mean. The work grows with the square of the batch, so each rank scores a share of it.
std::pair<Tensor, Tensor> contrast(const Tensor& rows, double temperature, Collectives& collectives) {
  const int64_t anchors = rows.size(0);
  const int64_t images = anchors / 2;
  const Share own = share_of(images, collectives.rank, collectives.size);
  const Tensor units = rows.detach().set_requires_grad(true);
  const Tensor losses = units.new_zeros({anchors});
  const int64_t most_rows = std::max<int64_t>(kMostScores / anchors, 1);
  for (const int64_t start : {own.first, images + own.first}) {
    for (int64_t first = start; first < start + own.count; first += most_rows) {
      const int64_t count = std::min(most_rows, start + own.count - first);
      const Tensor products = F::linear(units.narrow(0, first, count) / temperature, units, {});  // [count, anchors]
      const Tensor scores = products.detach();
      scores.diagonal(first).fill_(-std::numeric_limits<float>::infinity());
      const Tensor slopes = scores.log_softmax(1);
      const Tensor partners = slopes.diagonal((first + images) % anchors);
      losses.narrow(0, first, count).sub_(partners);
      slopes.exp_();
      partners.sub_(1);
      run_backward({products}, {slopes});
    }
  }
  const auto wait_for_losses = collectives.all_reduce_async(losses);
  collectives.all_reduce(units.grad());
  wait_for_losses();
  return {losses, units.grad() / anchors};
}

class SimClr : public Method {
 public:
  SimClr(const Options& options, const Scope& head, const Trunk& trunk)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 2, Ending::kNorm))} {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& collectives) const override {
    const Tensor rows = at::cat(outputs.trained);  // [anchors, outputs]
    const Tensor units = F::normalize(rows);
    const auto [losses, slopes] = contrast(units, knobs.at("temperature"), collectives);
    const Tensor gradient = gradients_of((units * slopes).sum(), {rows}).front();
    return {losses.view({2, -1}).mean(0), {}, gradient.chunk(2)};
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Method> make_simclr(const Options& options, const Scope& head, const Trunk& trunk,
                                    const Task& /*task*/) {
  return std::make_unique<SimClr>(options, head, trunk);
}

}  // namespace core
