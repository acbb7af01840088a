#include "core/engine/passes.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/scalar_tensor.h>

#include "core/base/problems.hpp"
#include "core/engine/cuda/tensor_list.hpp"

namespace core {

Outputs Passes::run(const Tensors& views, Pass& pass) {
  const Outputs outputs = model_.method().forward(views, pass);
  pass.companion = {};
  const auto add = [this](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) {
      if (tensor.requires_grad()) roots_.push_back({tensor});
    }
  };
  add(outputs.trained);
  add(outputs.shared_trained);
  for (const auto& [module, calls] : pass.activations) add(hooks_add_loss_ ? calls : Tensors());
  return outputs;
}

Outputs Passes::forward(const Tensors& views, const std::vector<bool>& frozen, Pass& pass) {
  roots_.clear();
  if (!uses_graphs_) return run(views, pass);
  Conditions conditions{frozen, pass.eval_modes};
  for (const auto& [module, calls] : pass.activations) conditions.watched.push_back(module);
  for (const Tensor& view : views) conditions.shapes.push_back(view.sizes().vec());
  if (conditions != conditions_) {
    drop_graphs();
    conditions_ = conditions;
    pass.host_inputs = &host_inputs_;
    return run(views, pass);
  }
  if (!graphs_) capture(views, pass);
  if (!graphs_) return run(views, pass);
  host_inputs_.refresh(pass.samples);
  foreach_copy(graphs_->views, views);
  graphs_->replays.front()();
  ++replays_;
  roots_ = graphs_->roots;
  pass.activations = graphs_->activations;
  return graphs_->outputs;
}

// A capture changes nothing on the device, so the run can go on without graphs if it fails.
void Passes::capture(const Tensors& views, Pass pass) {
  Graphs graphs;
  for (const Tensor& view : views) graphs.views.push_back(view.clone());
  pass.host_inputs = &host_inputs_;
  host_inputs_.is_capturing = true;
  try {
    graphs.replays = accelerator().capture({[&] { graphs.outputs = run(graphs.views, pass); },
                                            [&] {
                                              for (Root& root : roots_) root.gradient = at::empty_like(root.tensor);
                                              run_from_roots();
                                            }});
    graphs.activations = std::move(pass.activations);
    graphs.roots = roots_;
    graphs_ = std::move(graphs);
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    tell("warning: the step could not be captured as CUDA graphs, and runs without them: " +
         std::string(cause.substr(0, cause.find('\n'))));
    uses_graphs_ = false;
    parallel_.forget_gradients();
  }
  host_inputs_.is_capturing = false;
  roots_.clear();
}

void Passes::drop_graphs() {
  roots_.clear();
  graphs_.reset();
  conditions_.reset();
  host_inputs_ = {};
}

void Passes::add_gradient(const Tensor& root, const Tensor& gradient, double factor) {
  if (!root.requires_grad()) return;
  const auto found = std::ranges::find_if(roots_, [&](const Root& each) { return each.tensor.is_same(root); });
  if (found == roots_.end()) throw std::logic_error("a gradient was given for a tensor that is no root");
  if (std::exchange(found->has_gradient, true)) {
    found->gradient.add_(gradient.to(root.scalar_type()), factor);
    return;
  }
  if (!found->gradient.defined()) found->gradient = at::empty_like(root);
  at::mul_out(found->gradient, gradient, at::scalar_tensor(factor, at::kDouble));
}

void Passes::backward() {
  // A graph starts from all of its roots, and so the plain pass on a GPU must too.
  if (!is_accelerator(model_.registry().device()))
    std::erase_if(roots_, [](const Root& root) { return !root.has_gradient; });
  if (roots_.empty()) return;
  for (Root& root : roots_) {
    if (!root.gradient.defined()) root.gradient = at::empty_like(root.tensor);
    if (!root.has_gradient) root.gradient.zero_();
  }
  graphs_ ? graphs_->replays.back()() : run_from_roots();
  roots_.clear();
}

void Passes::run_from_roots() {
  Tensors tensors;
  Tensors gradients;
  for (const Root& root : roots_) {
    tensors.push_back(root.tensor);
    gradients.push_back(root.gradient);
  }
  if (!tensors.empty()) run_backward(tensors, gradients);
  parallel_.end_pass();
}

}  // namespace core
