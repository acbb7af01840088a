#include "core/engine/step.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "core/engine/cuda/tensor_list.hpp"

namespace core {
namespace {

// The trained ones, and then the fixed ones, in float32 and outside the graph.
Tensors values_of(const Outputs& outputs) {
  Tensors values;
  for (const Tensors* list : {&outputs.trained, &outputs.fixed}) {
    for (const Tensor& output : *list) values.push_back(output.detach().to(at::kFloat));
  }
  return values;
}

Outputs split(const Tensors& values, size_t trained) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(trained);
  return {{values.begin(), middle}, {middle, values.end()}};
}

void append(std::vector<Tensors>& lists, const Tensors& items) {
  lists.resize(items.size());
  for (size_t i = 0; i < items.size(); ++i) lists[i].push_back(items[i]);
}

Tensors joined(const std::vector<Tensors>& lists) {
  Tensors results;
  for (const Tensors& list : lists) results.push_back(at::cat(list));
  return results;
}

}  // namespace

Step::Step(const Uses& uses, Images images, StepSpec spec)
    : model_(uses.model),
      parallel_(uses.parallel),
      passes_(uses.passes),
      collectives_(parallel_.collectives()),
      images_(std::move(images)),
      spec_(std::move(spec)),
      micro_batch_size_(spec_.whole / spec_.micro_batches),
      own_(share_of(micro_batch_size_, collectives_.rank, collectives_.size)),
      first_buffers_(uses.spare_buffers),
      gradients_(model_.registry().parameters().size()),
      pass_(parallel_, Statistics::kBatchAndRecord) {
  foreach_copy(first_buffers_, model_.registry().changed_in_forward());
}

Pass Step::pass_for(int64_t micro_batch, Statistics statistics) const {
  const auto own = [&](const auto& all) { return std::span(all).subspan(micro_batch * own_.count, own_.count); };
  Pass pass(parallel_, statistics, {own(spec_.keys), own(spec_.indices), own(spec_.labels)});
  pass.eval_modes = eval_modes_;
  return pass;
}

Tensors Step::views_of(int64_t micro_batch) const {
  Tensors views = images_(micro_batch * own_.count, own_.count);
  for (Tensor& view : views) view = model_.as_input(view);
  return views;
}

Outputs Step::whole_micro_batch(const Outputs& own) const {
  Outputs whole = split(collectives_.join_rows(values_of(own), micro_batch_size_), own.trained.size());
  for (const Tensor& output : own.shared_trained) whole.shared_trained.push_back(output.detach());
  whole.shared_fixed = own.shared_fixed;
  return whole;
}

Outputs Step::run_all_micro_batches() const {
  const at::NoGradGuard no_gradients;
  std::vector<Tensors> trained;
  std::vector<Tensors> fixed;
  Outputs outputs;
  for (int64_t micro_batch = 0; micro_batch < spec_.micro_batches; ++micro_batch) {
    Pass pass = pass_for(micro_batch, Statistics::kBatch);
    outputs = whole_micro_batch(model_.method().forward(views_of(micro_batch), pass));
    append(trained, outputs.trained);
    append(fixed, outputs.fixed);
  }
  return {joined(trained), joined(fixed), outputs.shared_trained, outputs.shared_fixed};
}

void Step::forward(int64_t micro_batch, const std::vector<bool>& frozen, const std::vector<bool>& eval_modes,
                   const std::set<size_t>& watched_modules) {
  eval_modes_ = eval_modes;
  micro_batch_ = micro_batch;
  joined_.clear();
  measured_.clear();
  passes_.release();
  loss_ = sample_losses_ = Tensor();
  outputs_ = {};
  pass_ = pass_for(micro_batch, Statistics::kBatchAndRecord);
  pass_.activations = {{model_.trunk_id(), {}}, {model_.head_id(), {}}};
  for (const size_t module : watched_modules) pass_.activations.try_emplace(module);

  if (micro_batch == 0) parallel_.begin_step(frozen);
  parallel_.begin_pass(micro_batch + 1 == spec_.micro_batches);
  const bool looks_across = model_.method().looks_across_batch();
  if (looks_across && micro_batch == 0 && spec_.micro_batches > 1) whole_outputs_ = run_all_micro_batches();
  outputs_ = passes_.forward(views_of(micro_batch), frozen, pass_);
  if (looks_across && spec_.micro_batches == 1) whole_outputs_ = whole_micro_batch(outputs_);
}

Tensors Step::like_the_first(size_t module) const {
  Tensors calls = pass_.watches(module) ? pass_.activations.at(module) : Tensors();
  if (calls.empty()) return calls;
  std::erase_if(
      calls, [first = calls.front()](const Tensor& each) { return each.sizes().slice(1) != first.sizes().slice(1); });
  return calls;
}

Tensor Step::activation(size_t module) {
  Tensor& result = joined_[module];
  if (const Tensors calls = result.defined() ? Tensors() : like_the_first(module); !calls.empty()) {
    const at::NoGradGuard no_gradients;
    // A copy, since a hook may keep it, and a graph writes the next pass to the same memory.
    result = calls.size() == 1 ? calls[0].to(at::kFloat, false, true) : at::cat(calls).to(at::kFloat);
    result = result.contiguous();
  }
  return result;
}

Loss Step::differentiate(Outputs outputs) const {
  for (Tensor& output : outputs.trained) output = output.detach().set_requires_grad(true);
  Loss loss = model_.method().loss(outputs, knobs_, collectives_);
  if (loss.gradients.empty()) loss.gradients = gradients_of(loss.samples.mean(), outputs.trained);
  loss.samples = loss.samples.detach().to(at::kFloat).contiguous();
  return loss;
}

void Step::gather_saved(const SavedForUpdate& saved) {
  const at::NoGradGuard no_gradients;
  Tensors rows = collectives_.join_rows(saved.rows, micro_batch_size_);
  for (Tensor& each : rows) each = each.clone();  // it may lie in a graph's memory
  append(saved_rows_, rows);
  for (size_t i = 0; i < saved.sums.size(); ++i) {
    if (micro_batch_ == 0) saved_sums_.push_back(saved.sums[i].new_zeros(saved.sums[i].sizes()));
    saved_sums_[i].add_(saved.sums[i]);
  }
}

void Step::start_loss(const Knobs& knobs, const std::vector<size_t>& measured_modules) {
  knobs_ = knobs;
  const bool looks_across = model_.method().looks_across_batch();
  if (looks_across && micro_batch_ == 0) whole_loss_ = differentiate(std::exchange(whole_outputs_, {}));
  const Loss loss = looks_across ? whole_loss_ : differentiate(split(values_of(outputs_), outputs_.trained.size()));
  if (!looks_across) gather_saved(loss.saved);

  const int64_t first = looks_across ? (micro_batch_ * micro_batch_size_) + own_.first : 0;
  const double factor = knobs.at("loss_weight") * spec_.loss_scale * static_cast<double>(loss.samples.size(0)) /
                        static_cast<double>(spec_.whole);
  for (size_t i = 0; i < loss.gradients.size(); ++i) {
    if (loss.gradients[i].defined())
      passes_.add_gradient(outputs_.trained[i], loss.gradients[i].narrow(0, first, own_.count), factor);
  }
  for (size_t i = 0; i < loss.shared_gradients.size(); ++i)
    passes_.add_gradient(outputs_.shared_trained[i], loss.shared_gradients[i],
                         factor / static_cast<double>(spec_.micro_batches));
  sample_losses_ = loss.samples.narrow(0, first, own_.count);
  // Summed even where each rank knows the whole loss, so that hooks see the very same number on unlike machines.
  const Tensor sum = sample_losses_.sum(at::kDouble).view(1);
  collectives_.all_reduce(sum);
  for (const size_t module : measured_modules) {
    if (const Tensor values = activation(module); values.defined()) measured_.push_back(values);
  }
  read_sums_ = collectives_.read_async(measured_.empty() ? sum : at::cat({sum, foreach_sum_of_squares(measured_)}));
}

double Step::read_loss(KnownSums& known_sums) {
  const Tensor sums = std::exchange(read_sums_, nullptr)();
  for (size_t i = 0; i < measured_.size(); ++i) known_sums[measured_[i].data_ptr()] = sums.data_ptr<double>()[i + 1];
  loss_ = (sums[0] / micro_batch_size_ * knobs_.at("loss_weight")).to(at::kFloat);
  const auto value = loss_.item<double>();
  loss_sum_ += value;
  return value;
}

// Counts the value, and gives the gradient's share in the scaled loss of the whole batch.
Tensor Step::add_term(double value, double share, std::span<const float> gradient, const Shape& shape) {
  if (!loss_.defined()) throw std::logic_error("add_loss came before compute_loss");
  const Tensor scaled = at::empty(shape);
  if (std::ssize(gradient) != scaled.numel()) {
    throw std::invalid_argument("add_loss got a gradient of " + std::to_string(gradient.size()) + " values, expected " +
                                std::to_string(scaled.numel()));
  }
  std::ranges::copy(gradient, scaled.data_ptr<float>());
  loss_.add_(value);
  term_sum_ += value * share;
  return scaled.mul_(share * spec_.loss_scale / static_cast<double>(spec_.micro_batches))
      .to(model_.registry().device());
}

void Step::add_activation_loss(size_t module, double value, std::span<const float> gradient) {
  const Tensors calls = like_the_first(module);
  if (calls.empty()) {
    throw std::invalid_argument("add_loss got activations." + model_.registry().name_of(module) +
                                ", expected a tensor that is watched");
  }
  const double share = static_cast<double>(own_.count) / static_cast<double>(micro_batch_size_);
  const Tensor all = add_term(value, share, gradient, activation(module).sizes().vec());
  int64_t first = 0;
  for (const Tensor& call : calls)
    passes_.add_gradient(call, all.narrow(0, std::exchange(first, first + call.size(0)), call.size(0)), 1);
}

void Step::add_parameter_loss(size_t weight, double value, std::span<const float> gradient) {
  const StoredWeight& stored = model_.registry().weights()[weight];
  const double share =
      stored.is_sharded() ? 1 : static_cast<double>(own_.count) / static_cast<double>(micro_batch_size_);
  const Tensor scaled = add_term(value, share, gradient, stored.tensor.sizes().vec());
  if (const Tensor sum = parallel_.gradient(weight); sum.defined()) sum.add_(scaled);
}

Backward Step::finish_backward(bool may_overflow) {
  parallel_.finish_step();
  const Registry& registry = model_.registry();
  Tensors filled;
  for (size_t i = 0; i < gradients_.size(); ++i) {
    const Tensor& gradient = gradients_[i] = parallel_.gradient(registry.parameters()[i]);
    if (gradient.defined() && gradient.numel() > 0) filled.push_back(gradient);
  }
  if (spec_.loss_scale != 1) foreach_divide(filled, spec_.loss_scale);
  // The terms, and the count of gradients that overflowed.
  Tensor totals = at::zeros({2}, at::kDouble);
  totals[0].fill_(term_sum_);
  if (may_overflow && !filled.empty())
    totals[1].copy_(collectives_.read(foreach_sum_of_squares(filled)).isfinite().logical_not().sum());
  collectives_.all_reduce(totals);
  overflowed_ = totals[1].item<double>() > 0;
  if (overflowed_) std::ranges::fill(gradients_, Tensor());
  return {(loss_sum_ + totals[0].item<double>()) / static_cast<double>(spec_.micro_batches), overflowed_,
          spec_.loss_scale};
}

void Step::after_update() {
  const at::NoGradGuard no_gradients;
  for (const Tensor& sum : saved_sums_) collectives_.all_reduce(sum);
  const Method& method = model_.method();
  method.after_update(
      method.looks_across_batch() ? whole_loss_.saved : SavedForUpdate{joined(saved_rows_), saved_sums_}, spec_.whole,
      knobs_);
}

void Step::restore_buffers() const { foreach_copy(model_.registry().changed_in_forward(), first_buffers_); }

}  // namespace core
