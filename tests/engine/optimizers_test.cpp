#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "tests/engine/rig.hpp"

namespace core {
namespace {

struct Parameter {
  Values values;
  Values first;  // moment
  Values second;
  bool is_vector;
};

// Applies one update, counted from 1.
using Rule = std::function<void(Parameter&, const Values& gradient, const Rate&, int update)>;

double norm(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// The gradients are written over, as a hook may do, and the parameters have several rates.
void expect_rule(const std::string& optimizer, const Rule& rule) {
  Rig rig("{optimizer: {" + optimizer + "}}");
  std::vector<Parameter> expected;
  for (size_t i = 0; i < rig.parameters.size(); ++i) {
    const std::string name = "parameters." + rig.parameters[i];
    const Values zeros(rig.view(name).count());
    expected.push_back({rig.values(name), zeros, zeros, rig.view(name).shape.size() == 1});
    rig.rates[i] = {i % 2 == 0 ? 0.1 : 0.02, i % 5 == 0 ? 0 : 0.3};
  }
  for (int update = 1; update <= 3; ++update) {
    const Backward backward = rig.run_backward();
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string name = "gradients." + rig.parameters[i];
      std::ranges::copy(noise(rig.view(name).count(), update), rig.view(name).floats());
      rule(expected[i], rig.values(name), rig.rates[i], update);
    }
    rig.finish(backward);
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string& name = rig.parameters[i];
    EXPECT_THAT(rig.values("parameters." + name), testing::Pointwise(testing::DoubleNear(1e-6), expected[i].values));
    EXPECT_EQ(rig.values("optimizer." + name + ".step"), Values{3});
  }
}

Rule sgd(double momentum, bool nesterov) {
  return [=](Parameter& p, const Values& gradient, const Rate& rate, int /*update*/) {
    for (size_t i = 0; i < gradient.size(); ++i) {
      const double decayed = gradient[i] + (rate.weight_decay * p.values[i]);
      p.first[i] = (momentum * p.first[i]) + decayed;
      p.values[i] -= rate.lr * (nesterov ? decayed + (momentum * p.first[i]) : p.first[i]);
    }
  };
}

TEST(Optimizers, SgdFollowsItsFormula) {
  expect_rule("name: sgd, momentum: 0.8", sgd(0.8, false));
  expect_rule("name: sgd, nesterov: true", sgd(0.9, true));
  expect_rule("name: sgd, momentum: 0, nesterov: true", sgd(0, false));
}

TEST(Optimizers, AdamWFollowsItsFormula) {
  expect_rule("name: adamw, betas: [0.8, 0.9], eps: 0.01",
              [](Parameter& p, const Values& gradient, const Rate& rate, int update) {
                for (size_t i = 0; i < gradient.size(); ++i) {
                  p.first[i] = std::lerp(gradient[i], p.first[i], 0.8);
                  p.second[i] = std::lerp(gradient[i] * gradient[i], p.second[i], 0.9);
                  const double mean = p.first[i] / (1 - std::pow(0.8, update));
                  const double deviation = std::sqrt(p.second[i] / (1 - std::pow(0.9, update)));
                  p.values[i] -= rate.lr * ((rate.weight_decay * p.values[i]) + (mean / (deviation + 0.01)));
                }
              });
}

TEST(Optimizers, LarsScalesWeightsByTrustAndGivesVectorsPlainMomentum) {
  expect_rule("name: lars, trust: 0.5", [](Parameter& p, Values direction, const Rate& rate, int update) {
    for (size_t i = 0; i < direction.size(); ++i) direction[i] += rate.weight_decay * p.values[i];
    const double factor = p.is_vector ? 1 : 0.5 * norm(p.values) / norm(direction);
    for (double& value : direction) value *= factor;
    sgd(0.9, false)(p, direction, {rate.lr, 0}, update);
  });
}

TEST(Optimizers, LarsMakesNoNanOfZeroWeightsOrGradients) {
  Rig rig("{optimizer: {name: lars, weight_decay: 0}}");
  const Backward backward = rig.run_backward();
  rig.fill("parameters.trunk.layer1.conv.weight", 0);
  rig.fill("gradients.trunk.layer2.conv.weight", 0);
  rig.finish(backward);
  for (const auto& [name, values] : rig.state()) EXPECT_TRUE(is_finite(rig.view(name))) << name;
  EXPECT_GT(norm(rig.values("parameters.trunk.layer1.conv.weight")), 0);
}

}  // namespace
}  // namespace core
