#include "core/engine/layers.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>

#include <algorithm>
#include <cmath>

#include "core/engine/operations.hpp"
#include "core/engine/pass.hpp"

namespace core {
namespace {

// [outputs, ...], uniform within 1 / sqrt(fan in).
Weight add_weight(const Scope& scope, const Shape& shape) {
  const Tensor weight = at::empty(shape);
  const double bound = 1 / std::sqrt(weight[0].numel());
  std::generate_n(weight.data_ptr<float>(), weight.numel(),
                  [&] { return static_cast<float>(bound * scope.registry.draw()); });
  return scope.registry.add_parameter(scope, "weight", weight);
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

class Convolution : public Module {
 public:
  Convolution(const Scope& scope, const Shape& shape, int64_t stride)
      : Module(scope), weight_(add_weight(scope, shape)), stride_(stride) {}

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override { return convolve(input, pass.use(weight_), stride_); }

  Weight weight_;
  int64_t stride_;
};

class Linear : public Module {
 public:
  Linear(const Scope& scope, const Shape& shape) : Module(scope), weight_(add_weight(scope, shape)) {}

 private:
  Tensor forward(const Tensor& input, Pass& pass) const override {
    return at::linear(input, pass.use(weight_, input.scalar_type()));
  }

  Weight weight_;
};

class AveragePool : public Module {
 public:
  using Module::Module;

 private:
  Tensor forward(const Tensor& input, Pass& /*pass*/) const override { return average_pixels(input); }
};

}  // namespace

Layer sequence(const Scope& scope, std::vector<Layer> layers) {
  return std::make_shared<Sequence>(scope, std::move(layers));
}

Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  return std::make_shared<Convolution>(scope, Shape{outputs, inputs, kernel, kernel}, stride);
}

Layer linear(const Scope& scope, int64_t inputs, int64_t outputs) {
  return std::make_shared<Linear>(scope, Shape{outputs, inputs});
}

Layer average_pool(const Scope& scope) { return std::make_shared<AveragePool>(scope); }

}  // namespace core
