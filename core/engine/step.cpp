#include "core/engine/step.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

namespace core {

Step::Step(const Model& model, Tensors views, int64_t parts, double loss_scale)
    : model_(model),
      views_(std::move(views)),
      parts_(parts),
      part_size_(views_.at(0).size(0) / parts),
      loss_scale_(loss_scale),
      gradients_(model.registry().parameters().size()) {
  for (const NamedTensor& buffer : model.registry().buffers()) first_buffers_.push_back(buffer.tensor.clone());
  for (const NamedTensor& parameter : model.registry().parameters())
    sums_.push_back(at::zeros(parameter.tensor.sizes()));
}

Tensor Step::images(const Tensor& view, int64_t part) const { return view.narrow(0, part * part_size_, part_size_); }

Tensor Step::embed_all_parts() const {
  const at::NoGradGuard no_gradients;
  Pass pass{Statistics::kBatch};
  Tensors views;
  for (const Tensor& view : views_) {
    Tensors parts;
    for (int64_t part = 0; part < parts_; ++part) parts.push_back(model_.embeddings(images(view, part), pass));
    views.push_back(at::cat(parts));
  }
  return at::stack(views).to(at::kFloat);
}

void Step::forward(int64_t part, const std::vector<bool>& frozen, const std::set<size_t>& watched_modules) {
  part_ = part;
  joined_.clear();
  roots_.clear();
  root_gradients_.clear();
  loss_ = sample_losses_ = Tensor();
  pass_.activations = {{model_.trunk_id(), {}}, {model_.head_id(), {}}};
  for (const size_t module : watched_modules) pass_.activations.try_emplace(module);

  const std::vector<NamedTensor>& parameters = model_.registry().parameters();
  for (size_t i = 0; i < parameters.size(); ++i) parameters[i].tensor.set_requires_grad(!frozen.at(i));
  if (parts_ > 1 && !embeddings_.defined()) embeddings_ = embed_all_parts();
  for (const Tensor& view : views_) model_.embeddings(images(view, part), pass_);
  if (parts_ == 1) embeddings_ = activation(model_.head_id()).view({std::ssize(views_), part_size_, -1});
}

Tensor Step::activation(size_t module) {
  if (!pass_.watches(module)) return {};
  Tensor& joined = joined_[module];
  if (!joined.defined()) {
    const at::NoGradGuard no_gradients;
    joined = at::cat(pass_.activations.at(module)).to(at::kFloat).contiguous();
  }
  return joined;
}

double Step::compute_loss(const Knobs& knobs) {
  if (!whole_.samples.defined()) whole_ = model_.method().loss(embeddings_, knobs);
  sample_losses_ = whole_.samples.narrow(0, part_ * part_size_, part_size_);
  loss_ = sample_losses_.mean();
  const Tensor slice = whole_.gradient.narrow(1, part_ * part_size_, part_size_);
  start_from(pass_.activations.at(model_.head_id()), (slice * loss_scale_).flatten(0, 1));
  const auto loss = loss_.item<double>();
  loss_sum_ += loss;
  return loss;
}

// `gradient` holds the rows of all the views.
void Step::start_from(const Tensors& views, const Tensor& gradient) {
  const Tensors slices = gradient.split(part_size_);
  for (size_t i = 0; i < views.size(); ++i) {
    if (!views[i].requires_grad()) continue;
    roots_.push_back(views[i]);
    root_gradients_.push_back(slices[i].to(views[i].scalar_type()));
  }
}

// Counts the value, and gives the gradient's share in the scaled loss of the whole batch.
Tensor Step::add_term(double value, std::span<const float> gradient, const Shape& shape) {
  if (!loss_.defined()) throw std::logic_error("add_loss came before compute_loss");
  const Tensor share = at::zeros(shape);
  if (std::ssize(gradient) != share.numel()) {
    throw std::invalid_argument(
        fmt::format("add_loss got a gradient of {} values, expected {}", gradient.size(), share.numel()));
  }
  std::ranges::copy(gradient, share.data_ptr<float>());
  *loss_.data_ptr<float>() += static_cast<float>(value);
  loss_sum_ += value;
  return share.mul_(loss_scale_ / static_cast<double>(parts_));
}

void Step::add_activation_loss(size_t module, double value, std::span<const float> gradient) {
  if (!pass_.watches(module)) {
    throw std::invalid_argument(fmt::format("add_loss got activations.{}, expected a tensor that is watched",
                                            model_.registry().modules()[module]));
  }
  const Tensors& views = pass_.activations.at(module);
  Shape shape = views.front().sizes().vec();
  shape.front() *= std::ssize(views);
  start_from(views, add_term(value, gradient, shape));
}

void Step::add_parameter_loss(size_t parameter, double value, std::span<const float> gradient) {
  sums_[parameter].add_(add_term(value, gradient, sums_[parameter].sizes().vec()));
}

void Step::backward() {
  if (roots_.empty()) return;
  Tensors trained;
  Tensors sums;
  for (size_t i = 0; i < sums_.size(); ++i) {
    const Tensor& parameter = model_.registry().parameters()[i].tensor;
    if (!parameter.requires_grad()) continue;
    trained.push_back(parameter);
    sums.push_back(sums_[i]);
  }
  const Tensors found = torch::autograd::grad(std::exchange(roots_, {}), trained, std::exchange(root_gradients_, {}),
                                              /*retain_graph=*/false, /*create_graph=*/false, /*allow_unused=*/true);
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].defined()) sums[i].add_(found[i]);
  }
}

Backward Step::finish_backward(bool may_overflow) {
  for (size_t i = 0; i < sums_.size(); ++i) {
    if (!model_.registry().parameters()[i].tensor.requires_grad()) continue;
    gradients_[i] = loss_scale_ == 1 ? sums_[i] : sums_[i].div_(loss_scale_);
    overflowed_ = overflowed_ || (may_overflow && !is_finite(view_of(gradients_[i])));
  }
  if (overflowed_) std::ranges::fill(gradients_, Tensor());
  return {loss_sum_ / static_cast<double>(parts_), overflowed_, loss_scale_};
}

void Step::restore_buffers() const {
  for (size_t i = 0; i < first_buffers_.size(); ++i) model_.registry().buffers()[i].tensor.copy_(first_buffers_[i]);
}

}  // namespace core
