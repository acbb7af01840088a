#include "core/engine/parallel/sharded_weights.hpp"

#include <c10/util/accumulate.h>

namespace core {
namespace {

// Large enough that a collective's latency is lost in it, and small beside any model that needs sharding.
constexpr int64_t kBlockElements = 2 << 20;

}  // namespace

ShardedWeights::ShardedWeights(const Registry& registry, Collectives& collectives)
    : registry_(registry), collectives_(collectives), slots_(registry.weights().size()) {
  bool was_teacher = false;
  for (size_t id = 0; id < slots_.size(); ++id) {
    const StoredWeight& weight = registry.weights()[id];
    if (!weight.is_sharded()) continue;
    const int64_t length = weight.rows_per_rank * c10::multiply_integers(weight.shape.begin() + 1, weight.shape.end());
    const bool turns = std::exchange(was_teacher, !weight.is_parameter) == weight.is_parameter;
    if (blocks_.empty() || turns || (blocks_.back().length + length) * collectives.size > kBlockElements)
      blocks_.emplace_back();
    slots_[id] = {blocks_.size() - 1, blocks_.back().length, length};
    blocks_.back().weights.push_back(id);
    blocks_.back().length += length;
  }
}

Tensor ShardedWeights::make_buffer(Weight weight, at::ScalarType type) const {
  return registry_.weights()[weight.id].tensor.new_empty({collectives_.size, slots_[weight.id].length}, type);
}

void ShardedWeights::fill(Weight weight, const Tensor& buffer, Direction direction) {
  const Slot& slot = slots_[weight.id];
  if (!gathered_.values.defined() || !order_.repeats_last({slot.block, direction})) turn_to({slot.block, direction});
  buffer.copy_(gathered_.values.narrow(1, slot.first, slot.length));
}

// Hooks run between the forward and the backward pass, and may change weights. So no prefetch spans that turn.
void ShardedWeights::turn_to(BlockOrder::Request request) {
  const bool keeps_direction = order_.repeats_last({gathered_.block, request.direction});
  if (prefetched_.block != request.block || !keeps_direction) drop_prefetched();
  const std::optional<BlockOrder::Request> next = order_.note(request);
  Coming wanted = std::exchange(prefetched_, {});
  if (!gathered_.values.defined() || gathered_.block != request.block) {
    gathered_ = {};
    if (!wanted.values) wanted = start_gathering(request.block);
  }
  if (next && next->direction == request.direction) prefetched_ = start_gathering(next->block);
  if (wanted.values) gathered_ = {request.block, wanted.values()};
}

ShardedWeights::Coming ShardedWeights::start_gathering(size_t block) const {
  const std::vector<size_t>& ids = blocks_[block].weights;
  const Tensor mine = registry_.weights()[ids.front()].tensor.new_zeros({blocks_[block].length});
  for (const size_t id : ids) {
    const Tensor& shard = registry_.weights()[id].tensor;
    mine.narrow(0, slots_[id].first, shard.numel()).copy_(shard.flatten());
  }
  return {block, collectives_.all_gather_async(mine)};
}

// Waits all the same, so that its memory is free before more is taken.
void ShardedWeights::drop_prefetched() {
  if (const Coming unwanted = std::exchange(prefetched_, {}); unwanted.values) unwanted.values();
}

void ShardedWeights::forget() {
  gathered_ = {};
  order_.end_pass();
  drop_prefetched();
}

void ShardedWeights::add_gradient(Weight weight, const Tensor& gradient, const Tensors& sums) {
  const Slot& slot = slots_[weight.id];
  if (gradients_.block != slot.block) flush(sums);
  if (!gradients_.values.defined())
    gradients_ = {slot.block, gradient.new_zeros({collectives_.size, blocks_[slot.block].length}, at::kFloat)};
  const Tensor flat = gradient.reshape(-1);
  const Tensor columns = gradients_.values.narrow(1, slot.first, slot.length);
  const int64_t full = flat.numel() / slot.length;
  const int64_t rest = flat.numel() % slot.length;
  columns.narrow(0, 0, full).add_(flat.narrow(0, 0, full * slot.length).view({full, slot.length}));
  if (rest > 0) columns[full].narrow(0, 0, rest).add_(flat.narrow(0, full * slot.length, rest));
}

void ShardedWeights::flush(const Tensors& sums) {
  const Held held = std::exchange(gradients_, {});
  if (!held.values.defined()) return;
  const Tensor mine = collectives_.reduce_scatter(held.values);
  for (const size_t id : blocks_[held.block].weights)
    sums[id].add_(mine.narrow(0, slots_[id].first, sums[id].numel()).view_as(sums[id]));
}

}  // namespace core
