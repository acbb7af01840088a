#include "core/engine/nn/layers.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "core/engine/cuda/accelerator.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/pass.hpp"

namespace core {
namespace {

double bound_for(Init init, int64_t fan_in, int64_t fan_out) {
  if (init == Init::kFanIn) return 1 / std::sqrt(fan_in);
  return std::sqrt(6 / static_cast<double>(init == Init::kFanOut ? fan_out : fan_in + fan_out));
}

class Sequence : public Module {
 public:
  Sequence(const Scope& scope, std::vector<Layer> layers) : Module(scope), layers_(std::move(layers)) {}

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    Tensor result = input;
    for (const Layer& layer : layers_) result = (*layer)(result, pass);
    return result;
  }

  std::vector<Layer> layers_;
};

class Function : public Module {
 public:
  Function(const Scope& scope, Tensor (*compute)(const Tensor&)) : Module(scope), compute_(compute) {}

 private:
  Tensor forward(const Tensor& input, Pass& /*pass*/) const override { return compute_(input); }

  Tensor (*compute_)(const Tensor&);
};

class Convolution : public Module {
 public:
  Convolution(const Scope& scope, const Tensor& weight, int64_t stride)
      : Module(scope), weight_(scope.registry.add_parameter(scope, "weight", weight)), stride_(stride) {}

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    return F::conv2d(input, pass.use(weight_, has_gpu_kernels(input.device()) ? input.scalar_type() : at::kFloat),
                     stride_);
  }

  Weight weight_;
  int64_t stride_;
};

class Linear : public Module {
 public:
  // `bias` may be undefined.
  Linear(const Scope& scope, const Tensor& weight, const Tensor& bias)
      : Module(scope), outputs_(weight.size(0)), weight_(scope.registry.add_parameter(scope, "weight", weight)) {
    if (bias.defined()) bias_ = scope.registry.add_parameter(scope, "bias", bias);
  }

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    const at::ScalarType type = weight_type(input, outputs_);
    const Tensor weight = pass.use(weight_, type);
    return F::linear(input, weight, bias_ ? pass.use(*bias_, type) : Tensor());
  }

  int64_t outputs_;
  Weight weight_;
  std::optional<Weight> bias_;
};

}  // namespace

Tensor draw(const Scope& scope, const Shape& shape, double bound) {
  Tensor values = at::empty(shape);
  std::generate_n(values.data_ptr<float>(), values.numel(),
                  [&] { return static_cast<float>(bound * scope.registry.draw()); });
  return values;
}

Layer sequence(const Scope& scope, std::vector<Layer> layers) {
  return std::make_shared<Sequence>(scope, std::move(layers));
}

Layer function(const Scope& scope, Tensor (*compute)(const Tensor&)) {
  return std::make_shared<Function>(scope, compute);
}

Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride, Init init) {
  const double bound = bound_for(init, inputs * kernel * kernel, outputs * kernel * kernel);
  return std::make_shared<Convolution>(scope, draw(scope, {outputs, inputs, kernel, kernel}, bound), stride);
}

Layer linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias, Init init) {
  const double bound = bound_for(init, inputs, outputs);
  const Tensor weight = draw(scope, {outputs, inputs}, bound);
  if (bias == Bias::kNo) return std::make_shared<Linear>(scope, weight, Tensor());
  return std::make_shared<Linear>(scope, weight,
                                  init == Init::kFanIn ? draw(scope, {outputs}, bound) : at::zeros({outputs}));
}

Layer relu(const Scope& scope) {
  return function(scope, [](const Tensor& input) { return input.relu(); });
}

Layer gelu(const Scope& scope) { return function(scope, F::gelu); }

Layer max_pool(const Scope& scope) { return function(scope, F::max_pool2d); }

Layer average_pool(const Scope& scope) { return function(scope, F::global_avg_pool2d); }

Layer checkpointed_if(bool wanted, const Scope& scope, Layer layer) {
  return wanted ? checkpointed(scope, std::move(layer)) : layer;
}

}  // namespace core
