#include <ATen/core/grad_mode.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "core/engine/optimizer.hpp"

namespace core {
namespace {

class AdamW : public Optimizer {
 public:
  AdamW(const Options& options, const Registry& registry)
      : Optimizer(registry, {"exp_avg", "exp_avg_sq"}), betas_(options.numbers("betas")), eps_(options.number("eps")) {}

 private:
  void apply(const Group& group, const Rate& rate) const override {
    // The kernel wants floats, in which the counts themselves would stop at 2^24.
    const Tensors steps = at::stack(group.steps)
                              .to(at::kFloat)
                              .to(group.parameters[0].device(), at::kFloat, /*non_blocking=*/true)
                              .unbind();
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
  Sgd(const Options& options, const Registry& registry)
      : Optimizer(registry, {"momentum_buffer"}),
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
  Lars(const Options& options, const Registry& registry, Peers& peers)
      : Optimizer(registry, {"momentum_buffer"}),
        peers_(peers),
        momentum_(options.number("momentum")),
        trust_(options.number("trust")),
        clips_(options.flag("clip")) {}

 private:
  void apply(const Group& group, const Rate& rate) const override {
    Tensors directions;
    Tensors squares;  // of each parameter, and of its direction; what all ranks hold is counted by the first alone
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      const Tensor& direction = directions.emplace_back(group.gradients[i] + parameter * rate.weight_decay);
      for (const Tensor& tensor : {parameter, direction}) {
        const bool counts = parameter.dim() > 1 && (group.is_sharded[i] || peers_.rank == 0);
        squares.push_back(counts ? at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble).square()
                                 : tensor.new_zeros({}, at::kDouble));
      }
    }
    const Tensor sums = at::stack(squares);
    peers_.sum(sums);
    const Tensors norms = sums.sqrt().view({-1, 2}).unbind(1);
    Tensor factors = norms[0] * trust_ / norms[1];
    if (clips_) factors = (factors / rate.lr).clamp_max(1);  // LARC: the ratio is a limit on the rate
    factors = factors.where(norms[0].gt(0).logical_and(norms[1].gt(0)), 1.0);
    for (size_t i = 0; i < directions.size(); ++i) {
      if (directions[i].dim() > 1)
        directions[i].copy_(directions[i].to(at::kDouble) * factors[static_cast<int64_t>(i)]);
    }
    descend(group.parameters, directions, group.moments[0], {rate.lr, 0}, momentum_, /*nesterov=*/false);
  }

  Peers& peers_;
  double momentum_;
  double trust_;
  bool clips_;
};

}  // namespace

Optimizer::Optimizer(const Registry& registry, const Names& moments) : moments_(moments.size()) {
  for (const size_t id : registry.parameters()) {
    const StoredWeight& weight = registry.weights()[id];
    const std::string prefix = weight.name + ".";
    parameters_.push_back(&weight);
    state_.push_back({prefix + "step", at::zeros({}, at::kLong), nullptr});
    for (const std::string& moment : moments)
      state_.push_back({prefix + moment, weight.tensor.new_zeros(weight.tensor.sizes()), &weight});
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
    const State* state = &state_[i * (1 + moments_)];
    group.parameters.push_back(parameters_[i]->tensor);
    group.is_sharded.push_back(parameters_[i]->is_sharded());
    group.gradients.push_back(gradients[i]);
    group.steps.push_back(state->tensor.add_(1));
    group.moments.resize(moments_);
    for (Tensors& moment : group.moments) moment.push_back((++state)->tensor);
  }
  for (const auto& [rate, group] : groups) apply(group, rate);
}

std::unique_ptr<Optimizer> make_optimizer(const Component& optimizer, const Registry& registry, Peers& peers) {
  if (optimizer.name == "adamw") return std::make_unique<AdamW>(optimizer.options, registry);
  if (optimizer.name == "sgd") return std::make_unique<Sgd>(optimizer.options, registry);
  if (optimizer.name == "lars") return std::make_unique<Lars>(optimizer.options, registry, peers);
  throw std::logic_error("the engine has no optimizer " + in_quotes(optimizer.name));
}

}  // namespace core
