// Sharded weights, made whole a block at a time. A block is a run of consecutive weights, whatever modules hold them.
#pragma once

#include "core/engine/base/registry.hpp"
#include "core/engine/parallel/block_order.hpp"
#include "core/engine/parallel/collectives.hpp"

namespace core {

class ShardedWeights {
 public:
  ShardedWeights(const Registry& registry, Collectives& collectives);

  // Room for the whole weight, with the padding that its last shards lack.
  Tensor make_buffer(Weight weight, at::ScalarType type) const;

  // Gathers the weight's block, unless that was the last one asked for, and starts on the one that is likely next.
  void fill(Weight weight, const Tensor& buffer, Direction direction);

  // A pass is over, and the weights may change.
  void forget();

  // Takes a whole gradient. Once one of another block comes, or `flush`, the ranks add up the block's, and each adds
  // its own rows to `sums`, which has an entry per weight.
  void add_gradient(Weight weight, const Tensor& gradient, const Tensors& sums);
  void flush(const Tensors& sums);

 private:
  struct Block {
    std::vector<size_t> weights{};
    int64_t length = 0;  // on each rank
  };

  // A weight's columns in its block's [ranks, length].
  struct Slot {
    size_t block = 0;
    int64_t first = 0;
    int64_t length = 0;
  };

  struct Held {
    size_t block = 0;
    Tensor values{};  // [ranks, length]; undefined if no block is held
  };

  struct Coming {
    size_t block = 0;
    std::function<Tensor()> values{};  // empty if no block is on its way
  };

  void turn_to(BlockOrder::Request request);
  Coming start_gathering(size_t block) const;
  void drop_prefetched();

  const Registry& registry_;
  Collectives& collectives_;
  std::vector<Block> blocks_;
  std::vector<Slot> slots_;  // by weight
  BlockOrder order_;
  Held gathered_;
  Coming prefetched_;
  Held gradients_;
};

}  // namespace core
