// DeepCluster v2: k-means sorts the embeddings that the images last had into clusters, and each view must predict its
// image's.
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include <bit>
#include <numeric>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"
#include "core/engine/nn/layers.hpp"

namespace core {
namespace {

// An image's index travels among the outputs as two floats, each of which holds its part exactly.
constexpr int64_t kIndexBase = 1 << 16;

// Spherical k-means, in place. A centre that no row is nearest to stays where it is.
void cluster(const Tensor& centres, const Tensor& rows, int64_t rounds, Random random) {
  constexpr int64_t kMostCosines = 1 << 24;
  std::vector<int64_t> chosen(rows.size(0));
  std::iota(chosen.begin(), chosen.end(), 0);
  const int64_t count = std::min(centres.size(0), rows.size(0));
  for (int64_t i = 0; i < count; ++i) std::swap(chosen[i], chosen[i + random.below(rows.size(0) - i)]);
  centres.narrow(0, 0, count).copy_(rows.index_select(0, tensor_from<int64_t>(chosen, {count}, rows.device())));
  for (int64_t round = 0; round < rounds; ++round) {
    const Tensor sums = centres.new_zeros(centres.sizes());
    for (const Tensor& some : rows.split(std::max<int64_t>(kMostCosines / centres.size(0), 1))) {
      const Tensor nearest = some.mm(centres.t()).argmax(1);
      // Each of these repeats exactly only on its own kind of device.
      if (rows.is_cpu()) {
        sums.index_add_(0, nearest, some);
      } else {
        sums.index_put_({nearest}, some, /*accumulate=*/true);
      }
    }
    centres.copy_(at::where(sums.ne(0).any(1, true), F::normalize(sums), centres));
  }
}

class DeepClusterV2 : public Method {
 public:
  DeepClusterV2(const Options& options, const Scope& head, const Trunk& trunk, const Task& task)
      : layers_{trunk.layers, mlp(head, head_spec(options, trunk, 2))},
        seed_(task.settings.seed),
        rounds_(options.integer("kmeans_rounds")),
        trains_on_unseen_(options.text("first_epoch") == "train"),
        period_(task.data.steps_per_epoch),
        updates_(update_counter(head)) {
    const int64_t size = options.integer("output_size");
    const int64_t sets = options.integer("clusterings");
    const Tensor first = F::normalize(draw(head, {sets * options.integer("prototypes"), size}, 1));
    centres_ = head.registry.add_buffer(head, "centers", first.view({sets, -1, size}), Changes::kInUpdate);
    memory_ = head.registry.add_buffer(head, "memory", at::zeros({task.data.images, size}), Changes::kInUpdate);
  }

  Outputs forward(const Tensors& views, Pass& pass) const override {
    const Tensor indices = pass.indices();
    return {run_views(layers_, views, pass),
            {memory_.index_select(0, indices),
             at::stack({indices.div(kIndexBase, "floor"), indices.remainder(kIndexBase)}, 1)}};
  }

  bool looks_across_batch() const override { return false; }

  // An image that has not been seen yet is assigned by its first view, or else has no loss.
  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    const Tensor newest = F::normalize(outputs.trained[0].detach());
    const Tensor was_seen = outputs.fixed[0].ne(0).any(1);
    const Tensor known = at::where(was_seen.unsqueeze(1), outputs.fixed[0], newest);
    const auto cosines = [&](const Tensor& units) { return centres_.matmul(units.t()); };  // [sets, centres, images]
    const Tensor assigned = cosines(known).argmax(1, true);
    Tensor sum = newest.new_zeros({});
    for (const Tensor& embeddings : outputs.trained)
      sum = sum - cosines(F::normalize(embeddings) / knobs.at("temperature"))
                      .log_softmax(1)
                      .gather(1, assigned)
                      .mean(at::IntArrayRef{0, 1});
    if (!trains_on_unseen_) sum = sum * was_seen;
    return {sum / static_cast<double>(outputs.trained.size()), {{newest, outputs.fixed[1]}}};
  }

  // Within the first epoch it also clusters after updates 1, 2, 4 and so on, since the first centres are random.
  void after_update(const SavedForUpdate& saved, int64_t /*images*/, const Knobs& /*knobs*/) const override {
    const std::vector<float> parts = host_floats(saved.rows[1]);
    // One at a time, since an image may come twice in a batch.
    for (int64_t row = 0; row < saved.rows[0].size(0); ++row)
      memory_[(std::llround(parts[2 * row]) * kIndexBase) + std::llround(parts[(2 * row) + 1])].copy_(
          saved.rows[0][row]);
    const auto updates = updates_.add_(1).item<int64_t>();
    if (updates % period_ != 0 && (updates > period_ || !std::has_single_bit(static_cast<uint64_t>(updates)))) return;
    const Tensor seen = memory_.index_select(0, memory_.ne(0).any(1).nonzero().squeeze(1));
    for (int64_t set = 0; set < centres_.size(0) && seen.size(0) > 0; ++set)
      cluster(centres_[set], seen, rounds_, {seed_, static_cast<uint64_t>(updates), static_cast<uint64_t>(set)});
  }

 private:
  std::vector<Layer> layers_;
  uint64_t seed_;
  int64_t rounds_;
  bool trains_on_unseen_;
  int64_t period_;
  Tensor updates_;
  Tensor centres_;  // [clusterings, prototypes, outputs]
  Tensor memory_;   // [training images, outputs]; zeros until an image is seen
};

}  // namespace

std::unique_ptr<Method> make_deepcluster_v2(const Options& options, const Scope& head, const Trunk& trunk,
                                            const Task& task) {
  return std::make_unique<DeepClusterV2>(options, head, trunk, task);
}

}  // namespace core
