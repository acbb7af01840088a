// One run of some views through a model: all that a module may ask for while it computes.
#pragma once

#include <span>

#include "core/data/random.hpp"
#include "core/engine/nn/host_inputs.hpp"
#include "core/engine/nn/module.hpp"
#include "core/engine/parallel/data_parallel.hpp"

namespace core {

// What BatchNorm normalises with. Only kRunning is evaluation.
enum class Statistics { kBatchAndRecord, kBatch, kRunning };

// What a fused kernel has made beside a block's result, for the block that takes that as its input.
struct Companion {
  Tensor of{};
  Tensor value{};

  // Undefined if it belongs to another tensor.
  Tensor take(const Tensor& input) { return of.is_same(input) ? std::exchange(*this, {}).value : Tensor(); }
};

class Pass {
 public:
  // What `of` points to must outlive the backward pass.
  Pass(DataParallel& parallel, Statistics with, const PassSamples& of = {})
      : statistics(with), samples(of), parallel_(&parallel) {}

  bool is_training() const { return statistics != Statistics::kRunning; }

  // For a module that may be held in eval mode.
  Statistics statistics_of(size_t module) const {
    return module < eval_modes.size() && eval_modes[module] ? Statistics::kRunning : statistics;
  }
  bool is_training(size_t module) const { return statistics_of(module) != Statistics::kRunning; }

  Collectives& collectives() const { return parallel_->collectives(); }

  // The ranks whose rows make up BatchNorm's batch: all, or this one alone.
  Collectives& batch_norm_collectives() const { return parallel_->batch_norm_collectives(); }

  const Registry& registry() const { return parallel_->registry(); }

  // The whole weight, to compute with until the asking module returns. It may not be changed.
  Tensor use(Weight weight, at::ScalarType type = at::kFloat) {
    return parallel_->full_weight(weight, type, counting_, gathered_weights_);
  }

  // [rows, columns] in float32, uniform from 0 to below 1, on the run's device. A row depends on nothing but the seed,
  // the epoch, its image, its view and `module`. More rows than images are those of the views from `view` on.
  Tensor noise(size_t module, int64_t rows, int64_t columns) const;

  // [rows, columns] in int64, likewise. `draw` gives a row from its generator, and -1 fills the rest of it.
  Tensor integers(size_t module, int64_t rows, int64_t columns,
                  const std::function<std::vector<int64_t>(Random&)>& draw) const;

  // For each image, in training, on the run's device.
  Tensor indices() const;
  Tensor labels() const;

  // The generator behind a row of noise, for what is drawn on the host. A graph cannot hold this, nor `seed`.
  Random random(size_t module, size_t row) const;

  // For randomness that cannot be had by the image. It depends on the first image, and so on how the batch is split.
  uint64_t seed(size_t module) const;

  bool watches(size_t module) const { return activations.contains(module); }
  bool watches_within(size_t module) const;
  void keep(size_t module, const Tensor& activation) {
    if (watches(module)) activations[module].push_back(activation);
  }

  // For work whose rows are not the images', and so are nothing for a hook to see.
  template <class Compute>
  auto unwatched(const Compute& compute) {
    std::map<size_t, Tensors> watched = std::exchange(activations, {});
    auto result = compute();
    activations = std::move(watched);
    return result;
  }

  Statistics statistics;
  PassSamples samples;
  HostInputs* host_inputs = nullptr;  // for a pass that is, or may next be, captured
  Tensor rotation;                    // [1 or images, tokens, head size / 2]: RoPE's angles for the present tokens
  std::vector<bool> eval_modes;       // by module, or empty
  size_t view = 0;                    // which the method is running now
  int64_t stacked_views = 1;          // how many it runs at once, one after another in the rows
  Companion companion;
  Tensor kept_places;  // among all images' tokens: those that a last block computes, or undefined for the class tokens
  std::map<size_t, Tensors> activations;  // by module, with a tensor per call; only modules with an entry are kept

 private:
  friend class Module;
  friend class Checkpointed;

  Tensor from_host(const std::string& name, const HostInputs::Make& make) const;
  void refuse_capture() const;

  DataParallel* parallel_;
  Counting counting_ = Counting::kIfRecorded;
  std::vector<GatheredWeight> gathered_weights_;
};

// Keeps only the layer's input, and runs the layer again in the backward pass. `scope` is the layer's own. While a hook
// watches a module inside it, it runs as usual.
Layer checkpointed(const Scope& scope, Layer layer);

}  // namespace core
