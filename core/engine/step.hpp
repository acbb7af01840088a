// The passes of one update, from the views to the gradients.
//
// A loss that looks across the batch is no sum over micro-batches or ranks. So every rank gathers all outputs, and
// learns the whole loss and its gradient for them; with several micro-batches, all are first run without a graph. Each
// rank and micro-batch then goes backward from its own rows of that gradient, and the sum of what they find is the
// whole batch's gradient.
#pragma once

#include <set>

#include "core/engine/device.hpp"
#include "core/engine/passes.hpp"

namespace core {

struct StepSpec {
  std::vector<uint64_t> keys;  // of this rank's images
  int64_t whole;               // the images of all ranks and micro-batches
  int64_t micro_batches;
  double loss_scale;  // gradients are so many times their size until finish_backward
  std::vector<int64_t> indices;
  std::vector<int64_t> labels;
};

// Calls come in the order that Engine gives. Tensors are float32 and row-major, or undefined while they do not exist.
class Step {
 public:
  // They must outlive the step.
  struct Uses {
    const Model& model;
    DataParallel& parallel;
    Passes& passes;
    const Tensors& spare_buffers;  // room for those that change in a forward pass
  };

  // `images` gives this rank's rows of each view, on the run's device.
  using Images = std::function<Tensors(int64_t first, int64_t count)>;
  Step(const Uses& uses, Images images, StepSpec spec);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { passes_.release(); }

  void forward(int64_t micro_batch, const std::vector<bool>& frozen, const std::vector<bool>& eval_modes,
               const std::set<size_t>& watched_modules);

  // The first only queues work. The sums of squares of the modules' activations are read with the loss.
  void start_loss(const Knobs& knobs, const std::vector<size_t>& measured_modules);
  double read_loss(KnownSums& known_sums);

  void add_activation_loss(size_t module, double value, std::span<const float> gradient);
  void add_parameter_loss(size_t weight, double value, std::span<const float> gradient);
  Backward finish_backward(bool may_overflow);

  // One of these two follows. The first lets the method move its own state, and the second puts the buffers back.
  void after_update();
  void restore_buffers() const;

  // Of the present micro-batch. An activation holds the rows of each call whose result is shaped as the first's.
  Tensor activation(size_t module);
  const Tensor& loss() const { return loss_; }
  const Tensor& sample_losses() const { return sample_losses_; }

  // An entry per parameter.
  const Tensors& gradients() const { return gradients_; }
  bool overflowed() const { return overflowed_; }

 private:
  Pass pass_for(int64_t micro_batch, Statistics statistics) const;
  Tensors views_of(int64_t micro_batch) const;
  Outputs whole_micro_batch(const Outputs& own) const;
  Outputs run_all_micro_batches() const;
  Loss differentiate(Outputs outputs) const;
  void gather_saved(const SavedForUpdate& saved);
  Tensors like_the_first(size_t module) const;
  Tensor add_term(double value, double share, std::span<const float> gradient, const Shape& shape);

  const Model& model_;
  DataParallel& parallel_;
  Passes& passes_;
  Collectives& collectives_;
  Images images_;
  StepSpec spec_;
  int64_t micro_batch_size_;  // on all ranks
  Share own_;                 // of each micro-batch
  const Tensors& first_buffers_;

  std::vector<bool> eval_modes_;
  Knobs knobs_;
  Outputs whole_outputs_;  // these two only where the loss looks across the batch
  Loss whole_loss_;
  std::vector<Tensors> saved_rows_;  // [tensor][micro-batch]
  Tensors saved_sums_;
  double loss_sum_ = 0;  // over the micro-batches
  double term_sum_ = 0;  // this rank's share of what hooks have added
  Tensors gradients_;
  bool overflowed_ = false;

  int64_t micro_batch_ = 0;
  Pass pass_;
  Outputs outputs_;
  std::map<size_t, Tensor> joined_;  // the activations that were asked for
  Tensor loss_;
  Tensor sample_losses_;
  Tensors measured_;
  std::function<Tensor()> read_sums_;  // of the samples' losses, and then of the squares of each that is measured
};

}  // namespace core
