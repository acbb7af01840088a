// Gives weights to the passes that compute with them, and takes their gradients. All of replication and sharding lies
// behind it, so no module is wrapped and none can tell.
#pragma once

#include "core/engine/parallel/blocks.hpp"
#include "core/engine/parallel/buckets.hpp"

namespace core {

// A whole copy of a sharded weight. Its memory can be given back after the forward pass, and filled again for the
// backward one, under the tensors that autograd has saved.
struct Loan {
  Weight weight;
  Tensor room;
};

// Whether a use of a weight counts towards the gradients that its bucket waits for.
enum class Counting {
  kIfRecorded,  // by autograd
  kAlways,      // this pass will be made again during the backward one
  kNever,       // this is that repeat
};

class Supply {
 public:
  Supply(const Registry& registry, Peers& peers);

  const Registry& registry() const { return registry_; }
  Peers& peers() const { return peers_; }

  // An input that needs a gradient and never gets one, to draw something into the graph.
  const Tensor& anchor() const { return anchor_; }

  // Zeroes the gradients. `frozen` has an entry per parameter.
  void begin_step(const std::vector<bool>& frozen);

  // Before each run through the model, since hooks may have changed weights.
  void begin_pass(bool is_last_of_step);

  Tensor lend(Weight weight, at::ScalarType type, Counting counting, std::vector<Loan>& loans);

  // Frees the loans until a gradient reaches `result`.
  void put_away(std::vector<Loan> loans, const Tensor& result);

  // After this, each gradient is summed over the ranks.
  void finish_step();

  // As the weight is stored: whole, or this rank's rows. Undefined unless it is trained in this step.
  Tensor gradient(size_t weight) const { return trained_[weight] ? sums_[weight] : Tensor(); }

 private:
  const Registry& registry_;
  Peers& peers_;
  Buckets buckets_;
  Blocks blocks_;
  Tensor anchor_;
  Tensors sums_;  // these two by weight
  std::vector<bool> trained_;
};

}  // namespace core
