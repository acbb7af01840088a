// This rank's images of the present step, for the engine and for the hooks.
#pragma once

#include "core/base/memory.hpp"
#include "core/data/loader.hpp"
#include "core/model/engine.hpp"
#include "core/startup/plan.hpp"

namespace core {

// The places in a batch that a rank makes: its share of each micro-batch. So a micro-batch is the same images whatever
// the ranks.
std::vector<int64_t> rows_of_rank(const Schedule& schedule, const World& world);

// By data.workers.
int64_t loader_workers(const Plan& plan, const Engine& engine);

StepInput input_of(const Batch& batch, uint64_t seed, int64_t epoch, int64_t whole);

// One micro-batch of a batch, as inputs.* and samples.* show it. Each gives nothing while there is none.
class Inputs {
 public:
  void show(Batch& batch, int64_t micro_batch, int64_t micro_batches);
  void clear() { *this = {}; }

  // One for each row of the batch.
  void set_seeds(const std::vector<uint64_t>& keys);

  // A view that travels as bytes becomes floats here only if a hook looks at it.
  std::optional<TensorView> view(size_t index);

  std::optional<TensorView> indices() const { return batch_ != nullptr ? column(batch_->indices) : std::nullopt; }
  std::optional<TensorView> labels() const { return batch_ != nullptr ? column(batch_->labels) : std::nullopt; }
  std::optional<TensorView> seeds() { return batch_ != nullptr ? column(seeds_) : std::nullopt; }

 private:
  std::optional<TensorView> column(std::vector<int64_t>& values) const {
    return TensorView::row_major(&values[rows_.first], Element::kInt64, {rows_.count});
  }

  Batch* batch_ = nullptr;
  Share rows_{};
  std::vector<int64_t> seeds_;
  std::map<size_t, OwnedTensor> widened_;
};

}  // namespace core
