#include "core/engine/layers.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "core/engine/operations.hpp"
#include "core/engine/registry.hpp"

namespace core {
namespace {

// [outputs, ...], uniform within 1 / sqrt(fan in).
Tensor add_weight(const Scope& scope, const Shape& shape) {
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
  Tensor forward(const Tensor& input, Pass& /*pass*/) const override { return convolve(input, weight_, stride_); }

  Tensor weight_;
  int64_t stride_;
};

class Linear : public Module {
 public:
  Linear(const Scope& scope, const Shape& shape) : Module(scope), weight_(add_weight(scope, shape)) {}

 private:
  Tensor forward(const Tensor& input, Pass& /*pass*/) const override {
    return at::linear(input, weight_.to(input.scalar_type()));
  }

  Tensor weight_;
};

class BatchNorm : public Module {
 public:
  // `last` is the ReLU's scope, or else `norm` again.
  BatchNorm(const Scope& norm, const Scope& last, int64_t channels)
      : Module(last),
        norm_id_(norm.id),
        relu_(last.id != norm.id),
        weight_(norm.registry.add_parameter(norm, "weight", at::ones({channels}))),
        bias_(norm.registry.add_parameter(norm, "bias", at::zeros({channels}))),
        mean_(norm.registry.add_buffer(norm, "running_mean", at::zeros({channels}))),
        variance_(norm.registry.add_buffer(norm, "running_var", at::ones({channels}))),
        batches_(norm.registry.add_buffer(norm, "num_batches_tracked", at::zeros({}, at::kLong))) {}

 private:
  static constexpr double kMomentum = 0.1;

  Tensor forward(const Tensor& input, Pass& pass) const override {
    const Moments moments = pass.statistics == Statistics::kRunning ? running() : moments_of(input);
    if (pass.statistics == Statistics::kBatchAndRecord) record(moments, input.numel() / input.size(1));
    // What the fusion hides is computed on the side, so that watching it cannot change a bit of the result.
    if (relu_ && pass.watches(norm_id_)) pass.keep(norm_id_, normalize(input, moments, weight_, bias_, false));
    return normalize(input, moments, weight_, bias_, relu_);
  }

  Moments running() const {
    const float* mean = mean_.data_ptr<float>();
    const float* variance = variance_.data_ptr<float>();
    return {{mean, mean + mean_.numel()}, {variance, variance + variance_.numel()}};
  }

  void record(const Moments& moments, int64_t rows) const {
    const double unbiased = static_cast<double>(rows) / static_cast<double>(std::max<int64_t>(rows - 1, 1));
    auto* mean = mean_.data_ptr<float>();
    auto* variance = variance_.data_ptr<float>();
    for (size_t c = 0; c < moments.mean.size(); ++c) {
      mean[c] = static_cast<float>(((1 - kMomentum) * mean[c]) + (kMomentum * moments.mean[c]));
      variance[c] = static_cast<float>(((1 - kMomentum) * variance[c]) + (kMomentum * unbiased * moments.variance[c]));
    }
    batches_.add_(1);
  }

  size_t norm_id_;
  bool relu_;
  Tensor weight_;
  Tensor bias_;
  Tensor mean_;
  Tensor variance_;
  Tensor batches_;
};

class AveragePool : public Module {
 public:
  using Module::Module;

 private:
  Tensor forward(const Tensor& input, Pass& /*pass*/) const override { return average_pixels(input); }
};

}  // namespace

Scope Scope::child(const std::string& leaf) const { return registry.add_module(name + "." + leaf); }

Tensor Module::operator()(const Tensor& input, Pass& pass) const {
  Tensor result = forward(input, pass);
  pass.keep(id_, result);
  return result;
}

Layer sequence(const Scope& scope, std::vector<Layer> layers) {
  return std::make_shared<Sequence>(scope, std::move(layers));
}

Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  return std::make_shared<Convolution>(scope, Shape{outputs, inputs, kernel, kernel}, stride);
}

Layer linear(const Scope& scope, int64_t inputs, int64_t outputs) {
  return std::make_shared<Linear>(scope, Shape{outputs, inputs});
}

Layer batch_norm(const Scope& scope, int64_t channels) { return std::make_shared<BatchNorm>(scope, scope, channels); }

Layer batch_norm_relu(const Scope& norm, const Scope& relu, int64_t channels) {
  return std::make_shared<BatchNorm>(norm, relu, channels);
}

Layer average_pool(const Scope& scope) { return std::make_shared<AveragePool>(scope); }

}  // namespace core
