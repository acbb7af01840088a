#include "core/engine/parallel/supply.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

namespace core {

Supply::Supply(const Registry& registry, Peers& peers)
    : registry_(registry),
      peers_(peers),
      buckets_(registry, peers),
      blocks_(registry, peers),
      anchor_(at::zeros({}, registry.device()).set_requires_grad(true)),
      sums_(registry.weights().size()),
      trained_(sums_.size()) {
  for (const size_t id : registry.parameters()) {
    const StoredWeight& weight = registry.weights()[id];
    sums_[id] = weight.is_sharded() ? weight.tensor.new_empty(weight.tensor.sizes()) : buckets_.gradient(id);
  }
}

void Supply::begin_step(const std::vector<bool>& frozen) {
  for (size_t i = 0; i < registry_.parameters().size(); ++i) {
    const size_t id = registry_.parameters()[i];
    trained_[id] = !frozen.at(i);
    if (registry_.weights()[id].is_sharded()) sums_[id].zero_();
  }
  buckets_.begin(trained_);
}

void Supply::begin_pass(bool is_last_of_step) {
  buckets_.begin_pass(is_last_of_step);
  blocks_.forget();
}

Tensor Supply::lend(Weight weight, at::ScalarType type, Counting counting, std::vector<Loan>& loans) {
  const StoredWeight& stored = registry_.weights()[weight.id];
  const bool is_sharded = stored.is_sharded();
  const bool is_recorded = at::GradMode::is_enabled();
  Tensor whole;
  if (is_sharded) {
    const Tensor room = blocks_.make_room(weight, type);
    blocks_.fill(weight, room);
    whole = room.view(-1).narrow(0, 0, c10::multiply_integers(stored.shape)).view(stored.shape);
    if (is_recorded && whole.dim() > 1) loans.push_back({weight, room});
  } else {
    whole = stored.tensor.to(type);
  }
  // With a version counter of its own, so that autograd does not take a refill for a change.
  whole = whole.variable_data();
  if (!trained_[weight.id]) return whole;
  if (!is_sharded && (counting == Counting::kAlways || (counting == Counting::kIfRecorded && is_recorded)))
    buckets_.expect(weight);
  if (!is_recorded) return whole;
  return with_derivative(whole, {anchor_}, [this, weight, is_sharded](const Tensor& gradient) -> Tensors {
    if (is_sharded) {
      blocks_.add_gradient(weight, gradient, sums_);
    } else {
      buckets_.add(weight, gradient);
    }
    return {Tensor()};
  });
}

void Supply::put_away(std::vector<Loan> loans, const Tensor& result) {
  std::erase_if(loans, [&](const Loan& loan) { return loan.room.is_alias_of(result); });
  if (loans.empty() || !result.requires_grad()) return;
  for (const Loan& loan : loans) loan.room.storage().set_data_ptr_noswap({nullptr, loan.room.device()});
  // Once refilled, each is held by the graph alone, and goes as the backward pass leaves the module.
  result.register_hook([this, held = std::make_shared<std::vector<Loan>>(std::move(loans))](const Tensor&) {
    for (const Loan& loan : std::exchange(*held, {})) {
      const at::Storage& storage = loan.room.storage();
      storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
      blocks_.fill(loan.weight, loan.room);
    }
  });
}

void Supply::finish_step() {
  blocks_.flush(sums_);
  blocks_.forget();
  buckets_.finish();
}

}  // namespace core
