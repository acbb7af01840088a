// Gives weights to the passes that compute with them, and takes their gradients. All that DDP and FSDP do lies
// behind it, so no module is wrapped and none can tell.
#pragma once

#include "core/engine/parallel/gradient_buckets.hpp"
#include "core/engine/parallel/sharded_weights.hpp"
#include "core/engine/parallel/weight_casts.hpp"

namespace core {

// A whole copy of a sharded weight. Its memory can be given back after the forward pass, and filled again for the
// backward one, under the tensors that autograd has saved.
struct GatheredWeight {
  Weight weight;
  Tensor buffer;
};

// Whether a use of a weight counts towards the gradients that its bucket waits for.
enum class Counting {
  kIfRecorded,  // by autograd
  kAlways,      // this pass will be made again during the backward one
  kNever,       // this is that repeat
};

class DataParallel {
 public:
  DataParallel(const Registry& registry, Collectives& collectives, bool syncs_batch_norm = true);

  const Registry& registry() const { return registry_; }
  Collectives& collectives() const { return collectives_; }
  Collectives& batch_norm_collectives() const { return batch_norm_collectives_; }

  // An input that needs a gradient and never gets one, to draw something into the graph.
  const Tensor& anchor() const { return anchor_; }

  // Zeroes the gradients. `frozen` has an entry per parameter.
  void begin_step(const std::vector<bool>& frozen);

  // Before each run through the model, since hooks may have changed weights.
  void begin_pass(bool is_last_of_step);

  // The same for a run without gradients, which may fall in the middle of another.
  void begin_inference();

  // After a backward pass. The second is for one whose work was never done.
  void end_pass() { buckets_.end_pass(); }
  void forget_gradients() { buckets_.forget_pass(); }

  Tensor full_weight(Weight weight, at::ScalarType type, Counting counting,
                     std::vector<GatheredWeight>& gathered_weights);

  // Frees the gathered weights until a gradient reaches `result`.
  void reshard(std::vector<GatheredWeight> gathered_weights, const Tensor& result);

  // After this, each gradient is summed over the ranks, and BatchNorm's running statistics are alike on all.
  void finish_step();

  // As the weight is stored: whole, or this rank's rows. Undefined unless it is trained in this step.
  Tensor gradient(size_t weight) const { return trained_[weight] ? sums_[weight] : Tensor(); }

 private:
  const Registry& registry_;
  Collectives& collectives_;
  Collectives& batch_norm_collectives_;
  Tensors own_statistics_;  // the running statistics, if each rank moves its own
  GradientBuckets buckets_;
  ShardedWeights shards_;
  WeightCasts casts_;
  Tensor anchor_;
  Tensors sums_;  // these two by weight
  std::vector<bool> trained_;
};

}  // namespace core
