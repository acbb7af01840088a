#include "core/engine/parallel/data_parallel.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "core/engine/parallel/running_statistics.hpp"

namespace core {

DataParallel::DataParallel(const Registry& registry, Collectives& collectives, bool syncs_batch_norm)
    : registry_(registry),
      collectives_(collectives),
      batch_norm_collectives_(syncs_batch_norm ? collectives : collectives_of(nullptr)),
      own_statistics_(syncs_batch_norm || collectives.size == 1 ? Tensors() : running_statistics_of(registry)),
      buckets_(registry, collectives),
      shards_(registry, collectives),
      casts_(registry),
      anchor_(at::zeros({}, registry.device()).set_requires_grad(true)),
      sums_(registry.weights().size()),
      trained_(sums_.size()) {
  for (const size_t id : registry.parameters()) {
    const StoredWeight& weight = registry.weights()[id];
    sums_[id] = weight.is_sharded() ? weight.tensor.new_empty(weight.tensor.sizes()) : buckets_.gradient(id);
  }
}

void DataParallel::begin_step(const std::vector<bool>& frozen) {
  for (size_t i = 0; i < registry_.parameters().size(); ++i) {
    const size_t id = registry_.parameters()[i];
    trained_[id] = !frozen.at(i);
    if (registry_.weights()[id].is_sharded()) sums_[id].zero_();
  }
  buckets_.begin(trained_);
}

void DataParallel::begin_pass(bool is_last_of_step) {
  buckets_.begin_pass(is_last_of_step);
  begin_inference();
  // Autograd ties a leaf to the stream of its first use, and a capture has a stream of its own.
  anchor_ = anchor_.detach().set_requires_grad(true);
}

void DataParallel::begin_inference() {
  shards_.forget();
  casts_.refresh();
}

Tensor DataParallel::full_weight(Weight weight, at::ScalarType type, Counting counting,
                                 std::vector<GatheredWeight>& gathered_weights) {
  const StoredWeight& stored = registry_.weights()[weight.id];
  const bool is_sharded = stored.is_sharded();
  const bool is_recorded = at::GradMode::is_enabled();
  Tensor whole;
  if (is_sharded) {
    const Tensor buffer = shards_.make_buffer(weight, type);
    shards_.fill(weight, buffer, counting == Counting::kNever ? Direction::kBackward : Direction::kForward);
    whole = buffer.view(-1).narrow(0, 0, c10::multiply_integers(stored.shape)).view(stored.shape);
    if (is_recorded && whole.dim() > 1) gathered_weights.push_back({weight, buffer});
  } else {
    whole = casts_.get(weight, type);
  }
  // With a version counter of its own, so that autograd does not take a refill for a change.
  whole = whole.variable_data();
  if (!trained_[weight.id]) return whole;
  if (!is_sharded && (counting == Counting::kAlways || (counting == Counting::kIfRecorded && is_recorded)))
    buckets_.expect(weight);
  if (!is_recorded) return whole;
  return with_derivative(whole, {anchor_}, [this, weight, is_sharded](const Tensor& gradient) -> Tensors {
    if (is_sharded) {
      shards_.add_gradient(weight, gradient, sums_);
    } else {
      buckets_.add(weight, gradient);
    }
    return {Tensor()};
  });
}

void DataParallel::reshard(std::vector<GatheredWeight> gathered_weights, const Tensor& result) {
  std::erase_if(gathered_weights, [&](const GatheredWeight& gathered) { return gathered.buffer.is_alias_of(result); });
  if (gathered_weights.empty() || !result.requires_grad()) return;
  for (const GatheredWeight& gathered : gathered_weights)
    gathered.buffer.storage().set_data_ptr_noswap({nullptr, gathered.buffer.device()});
  // Once refilled, each is held by the graph alone, and goes as the backward pass leaves the module.
  result.register_hook(
      [this, held = std::make_shared<std::vector<GatheredWeight>>(std::move(gathered_weights))](const Tensor&) {
        for (const GatheredWeight& gathered : std::exchange(*held, {})) {
          const at::Storage& storage = gathered.buffer.storage();
          storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
          shards_.fill(gathered.weight, gathered.buffer, Direction::kBackward);
        }
      });
}

void DataParallel::finish_step() {
  shards_.flush(sums_);
  shards_.forget();
  buckets_.finish();
  average_over_ranks(own_statistics_, collectives_);
}

}  // namespace core
