// LeJEPA: the views' embeddings must agree, and along any direction be distributed as a standard normal. That leaves no
// need for a teacher.
#include <ATen/ops/stack.h>

#include <cmath>
#include <numbers>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

// [count, size]: unit rows that are spread evenly over all directions.
Tensor random_directions(int64_t count, int64_t size, Random random, at::Device device) {
  std::vector<float> normal(count * size);
  for (float& value : normal) {
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform(0, 1)));
    value = static_cast<float>(radius * std::cos(random.uniform(0, 2 * std::numbers::pi)));
  }
  return F::normalize(tensor_from<float>(normal, {count, size}, device));
}

// SIGReg: Epps and Pulley's distance between the characteristic function of each column of [views, images, slices] and
// the standard normal's, averaged. The integral is even, and is taken by trapezoids.
Tensor sigreg(const Tensor& projections) {
  constexpr int kIntervals = 16;
  constexpr double kSpacing = 3.0 / kIntervals;
  Tensor sum = projections.new_zeros({});
  for (int knot = 1; knot <= kIntervals; ++knot) {
    const double at = knot * kSpacing;
    const double normal = std::exp(-at * at / 2);
    const Tensor angles = projections * at;
    const Tensor errors = (angles.cos().mean(1) - normal).square() + angles.sin().mean(1).square();
    sum = sum + errors.mean() * ((knot == kIntervals ? 1 : 2) * kSpacing * normal);
  }
  return sum * projections.size(1);
}

class LeJepa : public Method {
 public:
  LeJepa(const Options& options, const Scope& head, const Trunk& trunk, const Task& task)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 3))},
        seed_(task.settings.seed),
        updates_(update_counter(head)),
        directions_(head.registry.add_buffer(
            head, "directions",
            random_directions(options.integer("slices"), options.integer("output_size"), {seed_, 0}, at::kCPU),
            Changes::kInUpdate)) {}

  Outputs forward(const Tensors& views, Pass& pass) const override { return {run_views(layers_, views, pass)}; }

  bool looks_across_batch() const override { return true; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensor all = at::stack(outputs.trained);  // [views, images, outputs]
    const Tensor disagreement = (all - all.narrow(0, 0, 2).mean(0)).square().mean(at::IntArrayRef{0, 2});
    const double share = knobs.at("sigreg_weight");
    return {(1 - share) * disagreement + share * sigreg(all.matmul(directions_.t()))};
  }

  void after_update(const SavedForUpdate& /*saved*/, int64_t /*images*/, const Knobs& /*knobs*/) const override {
    const Random random{seed_, static_cast<uint64_t>(updates_.add_(1).item<int64_t>())};
    directions_.copy_(random_directions(directions_.size(0), directions_.size(1), random, directions_.device()));
  }

 private:
  std::vector<Layer> layers_;
  uint64_t seed_;
  Tensor updates_;
  Tensor directions_;  // [slices, outputs], drawn anew for each update
};

}  // namespace

std::unique_ptr<Method> make_lejepa(const Options& options, const Scope& head, const Trunk& trunk, const Task& task) {
  return std::make_unique<LeJepa>(options, head, trunk, task);
}

}  // namespace core
