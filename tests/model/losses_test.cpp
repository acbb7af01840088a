// Each loss on given outputs, against recorded values.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <gtest/gtest.h>

#include "core/base/json.hpp"
#include "core/engine/model.hpp"
#include "tests/engine/rig.hpp"
#include "tests/model/built_in_methods.hpp"
#include "tests/model/references.hpp"
#include "tests/model/tiny.hpp"

namespace core {
namespace {

Tensor recorded(const std::string& name) { return tensor_of(references().tensors.at(name)); }

Settings settings_for(const std::string& prefix) {
  std::string config = reference_text(prefix + "config");
  if (needs_vit(Json::parse(config)["method"]["name"]))
    config.insert(1, "trunk: {name: vit_tiny, width: 4, depth: 1, heads: 1}, ");
  return settings_of(config);
}

class Case {
 public:
  explicit Case(const std::string& prefix)
      : prefix_(prefix), settings_(settings_for(prefix)), model_(settings_, 1, 12, at::kFloat, {}, {}, {256, 2, 1}) {
    for (const auto& [name, buffer] : model_.registry().buffers()) {
      const std::string key = "before/" + name;
      if (has(key)) buffer.copy_(recorded(prefix + key));
    }
  }

  // With its gradients, for outputs that have been rounded to `type`.
  Loss loss(at::ScalarType type = at::kFloat) const {
    const auto group = [&](const std::string& name, at::ScalarType rounding) {
      Tensors tensors;
      for (std::string next; has(next = name + "/" + std::to_string(tensors.size()));)
        tensors.push_back(recorded(prefix_ + next).to(rounding).to(at::kFloat).clone());
      return tensors;
    };
    Outputs outputs{group("trained", type), group("fixed", type), group("shared_trained", at::kFloat),
                    group("shared_fixed", at::kFloat)};
    for (Tensor& output : outputs.trained) output = output.detach().requires_grad_();
    Loss loss = model_.method().loss(outputs, settings_.knobs, collectives_of(nullptr));
    if (loss.gradients.empty()) loss.gradients = gradients_of(loss.samples.mean(), outputs.trained);
    return loss;
  }

  // The largest error of the buffers that the update changes.
  double error_after_update(const Loss& loss) const {
    const at::NoGradGuard no_gradients;
    model_.method().after_update(loss.saved, loss.samples.size(0), settings_.knobs);
    double largest = 0;
    for (const auto& [name, buffer] : model_.registry().buffers()) {
      if (has("after/" + name)) largest = std::max(largest, error(buffer, "after/" + name));
    }
    return largest;
  }

  // The largest, as a share of the largest value expected or of `least`. NaN if any value is.
  double error(const Tensor& found, const std::string& name, double least = 0) const {
    const Tensor expected = recorded(prefix_ + name);
    EXPECT_EQ(found.sizes(), expected.sizes());
    return (found - expected).abs().max().item<double>() / std::max(expected.abs().max().item<double>(), least);
  }

  const std::string& method() const { return settings_.method.name; }

 private:
  bool has(const std::string& name) const { return references().tensors.contains(prefix_ + name); }

  std::string prefix_;
  Settings settings_;
  Model model_;
};

Tensor all_gradients(const Loss& loss) {
  Tensors flat;
  for (const Tensors* list : {&loss.gradients, &loss.shared_gradients}) {
    for (const Tensor& gradient : *list) flat.push_back(gradient.flatten());
  }
  return at::cat(flat);
}

TEST(Losses, EachAndItsGradientIsLightlys) {
  std::map<std::string, std::pair<double, double>> worst;
  for (const std::string& prefix : reference_cases("losses")) {
    SCOPED_TRACE(prefix);
    const Case each(prefix);
    const Loss loss = each.loss();
    const double of_loss = each.error(loss.samples.mean(), "loss", 1);
    const double of_gradient = each.error(all_gradients(loss), "gradients");
    EXPECT_LE(of_loss, 1e-5);
    EXPECT_LE(of_gradient, 1e-5);
    EXPECT_LE(each.error_after_update(loss), 1e-5);
    auto& [first, second] = worst[each.method()];
    first = std::max(first, of_loss);
    second = std::max(second, of_gradient);
  }
  EXPECT_EQ(worst.size(), support::built_in_methods().size());
  for (const auto& [method, errors] : worst)
    std::printf("| `%s` | %.1e | %.1e |\n", method.c_str(), errors.first, errors.second);
}

TEST(Losses, HugeOutputsWithAConstantColumnLoseLittleInSixteenBits) {
  std::set<std::string> seen;
  for (const std::string& prefix : reference_cases("losses")) {
    if (!prefix.ends_with(".huge/")) continue;
    const Case each(prefix);
    seen.insert(each.method());
    for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
      SCOPED_TRACE(testing::Message() << prefix << " " << type);
      const Loss loss = each.loss(type);
      EXPECT_LE(each.error(loss.samples.mean(), "loss", 1), 0.01);
      EXPECT_LE(each.error(all_gradients(loss), "gradients"), 0.1);
    }
  }
  EXPECT_EQ(seen.size(), support::built_in_methods().size());
}

}  // namespace
}  // namespace core
