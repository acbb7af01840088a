#include "core/engine/nn/pass.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

Random random_of_row(std::span<const uint64_t> keys, size_t view, size_t module, size_t row) {
  if (keys.empty()) throw std::logic_error("a module asked for noise outside training");
  return {keys[row % keys.size()], view + (row / keys.size()), module};
}

Tensor by_image(std::span<const int64_t> values) { return tensor_from(values, {std::ssize(values)}, at::kCPU); }

}  // namespace

void Pass::refuse_capture() const {
  if (host_inputs != nullptr && host_inputs->is_capturing)
    throw std::logic_error("the model draws numbers on the host");
}

Tensor Pass::from_host(const std::string& name, const HostInputs::Make& make) const {
  const at::Device device = registry().device();
  return host_inputs != nullptr ? host_inputs->get(name, make, samples, device) : to_device(make(samples), device);
}

Random Pass::random(size_t module, size_t row) const {
  refuse_capture();
  return random_of_row(samples.keys, view, module, row);
}

Tensor Pass::noise(size_t module, int64_t rows, int64_t columns) const {
  const std::string name = fmt::format("noise {} {} {} {}", module, view, rows, columns);
  return from_host(name, [=, first_view = view](const PassSamples& of) {
    Tensor values = at::empty({rows, columns});
    auto* next = values.data_ptr<float>();
    for (size_t row = 0; std::cmp_less(row, rows); ++row) {
      Random numbers = random_of_row(of.keys, first_view, module, row);
      next = std::generate_n(next, columns, [&] { return static_cast<float>(numbers.next() >> 40) * 0x1p-24F; });
    }
    return values;
  });
}

Tensor Pass::integers(size_t module, int64_t rows, int64_t columns,
                      const std::function<std::vector<int64_t>(Random&)>& draw) const {
  const std::string name = fmt::format("integers {} {} {} {}", module, view, rows, columns);
  return from_host(name, [=, first_view = view](const PassSamples& of) {
    std::vector<int64_t> values;
    for (int64_t row = 0; row < rows; ++row) {
      Random numbers = random_of_row(of.keys, first_view, module, row);
      std::ranges::copy(draw(numbers), std::back_inserter(values));
      values.resize((row + 1) * columns, -1);
    }
    return tensor_from<int64_t>(values, {rows, columns}, at::kCPU);
  });
}

Tensor Pass::indices() const {
  return from_host("indices", [](const PassSamples& of) { return by_image(of.indices); });
}

Tensor Pass::labels() const {
  return from_host("labels", [](const PassSamples& of) { return by_image(of.labels); });
}

uint64_t Pass::seed(size_t module) const {
  refuse_capture();
  return Random{samples.keys.empty() ? 0 : samples.keys.front(), view, module}.next();
}

bool Pass::watches_within(size_t module) const {
  const std::string start = registry().name_of(module) + ".";
  return std::ranges::any_of(activations,
                             [&](const auto& entry) { return registry().name_of(entry.first).starts_with(start); });
}

Tensor Module::operator()(const Tensor& input, Pass& pass) const {
  return as_call(pass, [&] { return forward(input, pass); });
}

Tensor Module::as_call(Pass& pass, const std::function<Tensor()>& compute) const {
  std::vector<GatheredWeight> outer = std::exchange(pass.gathered_weights_, {});
  Tensor result = compute();
  pass.parallel_->reshard(std::exchange(pass.gathered_weights_, std::move(outer)), result);
  pass.keep(id_, result);
  return result;
}

class Checkpointed : public Module {
 public:
  Checkpointed(const Scope& scope, Layer layer) : Module(scope), layer_(std::move(layer)) {}

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    const bool is_watched_inside = pass.watches_within(id());
    // The layer has this module's name too, and its result is to be kept once.
    auto watched = pass.activations.extract(id());
    Tensor result = is_watched_inside || !at::GradMode::is_enabled() ? (*layer_)(input, pass) : twice(input, pass);
    pass.activations.insert(std::move(watched));
    return result;
  }

  Tensor twice(const Tensor& input, Pass& pass) const {
    Pass again(*pass.parallel_, pass.is_training() ? Statistics::kBatch : Statistics::kRunning, pass.samples);
    again.host_inputs = pass.host_inputs;
    again.view = pass.view;
    again.stacked_views = pass.stacked_views;
    again.rotation = pass.rotation;
    again.kept_places = pass.kept_places;
    again.eval_modes = pass.eval_modes;
    again.counting_ = Counting::kNever;
    Tensor result;
    {
      const at::NoGradGuard no_gradients;
      const Counting before = pass.counting_;
      pass.counting_ = before == Counting::kNever ? before : Counting::kAlways;
      result = (*layer_)(input, pass).variable_data();
      pass.counting_ = before;
    }
    auto derivative = [layer = layer_, again, to_input = input.requires_grad(),
                       start = input.detach()](const Tensor& gradient) mutable -> Tensors {
      const at::AutoGradMode with_gradients(true);
      const Tensor repeated = (*layer)(start.set_requires_grad(to_input), again);
      again.companion = {};
      if (repeated.requires_grad()) run_backward({repeated}, {gradient});
      return {start.grad(), Tensor()};
    };
    return with_derivative(result, {input, pass.parallel_->anchor()}, std::move(derivative));
  }

  Layer layer_;
};

Layer checkpointed(const Scope& scope, Layer layer) { return std::make_shared<Checkpointed>(scope, std::move(layer)); }

}  // namespace core
