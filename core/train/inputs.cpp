#include "core/train/inputs.hpp"

#include <algorithm>

#include "core/data/random.hpp"
#include "core/ranks/threads.hpp"

namespace core {

std::vector<int64_t> rows_of_rank(const Schedule& schedule, const World& world) {
  const int64_t micro_batch_size = schedule.micro_batch_size();
  const Share own = world.share(micro_batch_size);
  std::vector<int64_t> rows;
  for (int64_t micro_batch = 0; micro_batch < schedule.micro_batches; ++micro_batch) {
    for (int64_t row = 0; row < own.count; ++row) rows.push_back((micro_batch * micro_batch_size) + own.first + row);
  }
  return rows;
}

// A model on the CPU needs most of the cores itself, and one on a GPU only the loop's.
int64_t loader_workers(const Plan& plan, const Engine& engine) {
  const int cores = cores_with_loader(plan.threads, plan.rank_info.local_size);
  const int spare = engine.device() != nullptr ? cores - 1 : cores / 4;
  return plan.settings.data.integer_if_given("workers").value_or(std::clamp(spare, 1, 32));
}

StepInput input_of(const Batch& batch, uint64_t seed, int64_t epoch, int64_t whole) {
  StepInput input{batch.views, {}, whole, {}, batch.indices, batch.labels};
  for (const int64_t index : batch.indices)
    input.keys.push_back(Random{seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(index)}.next());
  for (const std::optional<ByteScaling>& scaling : batch.scalings)
    input.scalings.push_back(scaling ? InputScaling{scaling->mean, scaling->std} : InputScaling{});
  return input;
}

void Inputs::show(Batch& batch, int64_t micro_batch, int64_t micro_batches) {
  batch_ = &batch;
  rows_ = share_of(std::ssize(batch.indices), micro_batch, micro_batches);
  widened_.clear();
}

// Drawn from the keys, so that a hook's numbers have nothing in common with the model's.
void Inputs::set_seeds(const std::vector<uint64_t>& keys) {
  seeds_.clear();
  for (const uint64_t key : keys) seeds_.push_back(static_cast<int64_t>(Random{key}.next() >> 1));
}

std::optional<TensorView> Inputs::view(size_t index) {
  if (batch_ == nullptr) return std::nullopt;
  TensorView rows = rows_of(batch_->views[index], rows_.first, rows_.count);
  const std::optional<ByteScaling>& scaling = batch_->scalings[index];
  if (!scaling) return rows;
  OwnedTensor& floats = widened_[index];
  if (floats.memory) return floats.view;
  const auto* bytes = static_cast<const uint8_t*>(rows.data);
  rows.element = Element::kFloat32;
  floats = Memory().make_like(rows);
  for (int64_t i = 0, count = rows.count(); i < count; ++i) {
    const size_t channel = i % scaling->mean.size();
    floats.view.floats()[i] = (static_cast<float>(bytes[i]) - scaling->mean[channel]) / scaling->std[channel];
  }
  return floats.view;
}

}  // namespace core
