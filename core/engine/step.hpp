// The passes of one update, from the views to the gradients.
//
// A contrastive loss is no sum over parts. So with several parts, all are first embedded without a graph, which gives
// the loss of the whole batch and its gradient for the embeddings. Each part then goes backward from its slice of that.
#pragma once

#include <set>

#include "core/engine/model.hpp"

namespace core {

// Calls come in the order that Engine gives. Tensors are float32 and row-major, or undefined while they do not exist.
class Step {
 public:
  // The model must outlive the step. Gradients are `loss_scale` times their size until finish_backward.
  Step(const Model& model, Tensors views, int64_t parts, double loss_scale);

  void forward(int64_t part, const std::vector<bool>& frozen, const std::set<size_t>& watched_modules);
  double compute_loss(const Knobs& knobs);
  void add_activation_loss(size_t module, double value, std::span<const float> gradient);
  void add_parameter_loss(size_t parameter, double value, std::span<const float> gradient);
  void backward();
  Backward finish_backward(bool may_overflow);

  // Puts the buffers back as they were when the step began.
  void restore_buffers() const;

  // Of the present part. An activation holds the first view's rows, then the second's.
  Tensor activation(size_t module);
  const Tensor& loss() const { return loss_; }
  const Tensor& sample_losses() const { return sample_losses_; }

  // An entry per parameter.
  const Tensors& gradients() const { return gradients_; }
  bool overflowed() const { return overflowed_; }

 private:
  Tensor images(const Tensor& view, int64_t part) const;
  Tensor embed_all_parts() const;
  Tensor add_term(double value, std::span<const float> gradient, const Shape& shape);
  void start_from(const Tensors& views, const Tensor& gradient);

  const Model& model_;
  Tensors views_;
  int64_t parts_;
  int64_t part_size_;
  double loss_scale_;
  Tensors first_buffers_;

  Tensor embeddings_;  // [views, batch, outputs]
  Loss whole_;
  double loss_sum_ = 0;  // over the parts
  Tensors sums_;         // of each parameter's gradient
  Tensors gradients_;
  bool overflowed_ = false;

  int64_t part_ = 0;
  Pass pass_{Statistics::kBatchAndRecord};
  std::map<size_t, Tensor> joined_;  // the activations that were asked for
  Tensor loss_;
  Tensor sample_losses_;
  Tensors roots_;  // where the backward pass starts, and with what
  Tensors root_gradients_;
};

}  // namespace core
