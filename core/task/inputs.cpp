#include "core/task/inputs.hpp"

#include "core/data/random.hpp"

namespace core {

std::vector<int64_t> rows_of_rank(const Schedule& schedule, const Team& team) {
  const int64_t part_size = schedule.batch_size / schedule.parts;
  const Share own = team.share(part_size);
  std::vector<int64_t> rows;
  for (int64_t part = 0; part < schedule.parts; ++part) {
    for (int64_t row = 0; row < own.count; ++row) rows.push_back((part * part_size) + own.first + row);
  }
  return rows;
}

StepInput input_of(const Batch& batch, uint64_t seed, int64_t epoch, int64_t whole) {
  StepInput input{batch.views, {}, whole};
  for (const int64_t index : batch.indices)
    input.keys.push_back(Random{seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(index)}.next());
  for (const std::optional<ByteScaling>& scaling : batch.scalings)
    input.levels.push_back(scaling ? Levels{scaling->mean, scaling->std} : Levels{});
  return input;
}

void Inputs::show(Batch& batch, int64_t part, int64_t parts) {
  batch_ = &batch;
  rows_ = share_of(std::ssize(batch.indices), part, parts);
  widened_.clear();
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
