#include <ATen/core/grad_mode.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "core/engine/catalog.hpp"
#include "core/engine/optimizer.hpp"

namespace core {
namespace {

class AdamW : public Optimizer {
 public:
  AdamW(const Options& options, const std::vector<NamedTensor>& parameters)
      : Optimizer(parameters, {"exp_avg", "exp_avg_sq"}),
        betas_(options.numbers("betas")),
        eps_(options.number("eps")) {}

 private:
  void apply(const Group& group, const Rate& rate) const override {
    // The kernel wants floats, in which the counts themselves would stop at 2^24.
    Tensors steps;
    for (const Tensor& step : group.steps) steps.push_back(step.to(at::kFloat));
    at::_fused_adamw_(group.parameters, group.gradients, group.moments[0], group.moments[1], {}, steps, rate.lr,
                      betas_[0], betas_[1], rate.weight_decay, eps_, /*amsgrad=*/false, /*maximize=*/false);
  }

  std::vector<double> betas_;
  double eps_;
};

// A buffer of zeros gives the same first update as PyTorch's special case for it.
void descend(at::TensorList parameters, at::TensorList gradients, at::TensorList buffers, const Rate& rate,
             double momentum, bool nesterov) {
  at::_fused_sgd_(parameters, gradients, momentum == 0 ? at::TensorList() : buffers, rate.weight_decay, momentum,
                  rate.lr, /*dampening=*/0, nesterov, /*maximize=*/false, /*is_first_step=*/false);
}

class Sgd : public Optimizer {
 public:
  Sgd(const Options& options, const std::vector<NamedTensor>& parameters)
      : Optimizer(parameters, {"momentum_buffer"}),
        momentum_(options.number("momentum")),
        nesterov_(options.flag("nesterov")) {}

 private:
  void apply(const Group& group, const Rate& rate) const override {
    descend(group.parameters, group.gradients, group.moments[0], rate, momentum_, nesterov_);
  }

  double momentum_;
  bool nesterov_;
};

// SGD in which a weight's decayed gradient is first scaled to `trust` times the weight's own norm.
class Lars : public Optimizer {
 public:
  Lars(const Options& options, const std::vector<NamedTensor>& parameters)
      : Optimizer(parameters, {"momentum_buffer"}),
        momentum_(options.number("momentum")),
        trust_(options.number("trust")) {}

 private:
  void apply(const Group& group, const Rate& rate) const override {
    Tensors directions;
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      const Tensor direction = group.gradients[i] + parameter * rate.weight_decay;
      if (parameter.dim() > 1) {
        const double size = std::sqrt(sum_of_squares(view_of(parameter)));
        const double length = std::sqrt(sum_of_squares(view_of(direction)));
        if (size > 0 && length > 0) direction.copy_(direction.to(at::kDouble) * (trust_ * size / length));
      }
      directions.push_back(direction);
    }
    descend(group.parameters, directions, group.moments[0], {rate.lr, 0}, momentum_, /*nesterov=*/false);
  }

  double momentum_;
  double trust_;
};

}  // namespace

Optimizer::Optimizer(const std::vector<NamedTensor>& parameters, const Names& moments) : moments_(moments.size()) {
  for (const auto& [name, tensor] : parameters) {
    const std::string prefix = name + ".";
    parameters_.push_back(tensor);
    state_.push_back({prefix + "step", at::zeros({}, at::kLong)});
    for (const std::string& moment : moments) state_.push_back({prefix + moment, at::zeros(tensor.sizes())});
  }
}

void Optimizer::update(const Tensors& gradients, std::span<const Rate> rates) {
  const at::NoGradGuard no_gradients;
  std::vector<std::pair<Rate, Group>> groups;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const auto found = std::ranges::find_if(groups, [&](const auto& entry) {
      return entry.first.lr == rates[i].lr && entry.first.weight_decay == rates[i].weight_decay;
    });
    Group& group = (found == groups.end() ? groups.emplace_back(rates[i], Group()) : *found).second;
    const NamedTensor* state = &state_[i * (1 + moments_)];
    group.parameters.push_back(parameters_[i]);
    group.gradients.push_back(gradients[i]);
    group.steps.push_back(state->tensor.add_(1));
    group.moments.resize(moments_);
    for (Tensors& moment : group.moments) moment.push_back((++state)->tensor);
  }
  for (const auto& [rate, group] : groups) apply(group, rate);
}

std::unique_ptr<Optimizer> make_adamw(const Options& options, const std::vector<NamedTensor>& parameters) {
  return std::make_unique<AdamW>(options, parameters);
}

std::unique_ptr<Optimizer> make_sgd(const Options& options, const std::vector<NamedTensor>& parameters) {
  return std::make_unique<Sgd>(options, parameters);
}

std::unique_ptr<Optimizer> make_lars(const Options& options, const std::vector<NamedTensor>& parameters) {
  return std::make_unique<Lars>(options, parameters);
}

}  // namespace core
