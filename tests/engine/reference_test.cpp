// The whole model and its loss against the same written plainly, in doubles.
#include <ATen/ops/arange.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/eye.h>
#include <torch/csrc/autograd/autograd.h>

#include "tests/engine/tensors.hpp"

namespace core {
namespace {

constexpr double kTolerance = 1e-4;

// [images], from the first view's embeddings and then the second's.
Tensor plain_losses(const Tensor& embeddings, double temperature) {
  const int64_t anchors = embeddings.size(0);
  const Tensor units = embeddings / embeddings.norm(2, 1, true);
  const Tensor scores = (units.mm(units.t()) / temperature).masked_fill(at::eye(anchors, at::kBool), -1e9);
  const Tensor partners = at::arange(anchors).roll(anchors / 2).unsqueeze(1);
  return -scores.log_softmax(1).gather(1, partners).view({2, -1}).mean(0);
}

// It starts from the state that the rig has now.
class PlainModel {
 public:
  explicit PlainModel(const Rig& rig) {
    for (const auto& [name, values] : rig.snapshot({"parameters.", "buffers."})) {
      state[name] = exact(tensor_of(rig.view(name))).requires_grad_(name.starts_with("parameters."));
    }
  }

  Tensor features(const Tensor& images) {
    Tensor x = images.to(at::kDouble).contiguous();
    for (int64_t i = 1; i <= 4; ++i) {
      const std::string layer = "trunk.layer" + std::to_string(i);
      x = keep(layer + ".conv", at::conv2d(x, parameter(layer + ".conv.weight"), {}, i == 1 ? 1 : 2, 1));
      x = keep(layer, keep(layer + ".relu", normalize(layer + ".bn", x).relu()));
    }
    return keep("trunk", keep("trunk.pool", x.mean({2, 3})));
  }

  // Each micro-batch of each view goes through the model alone. Gives the losses of the whole batch.
  Tensor losses(const Rig& rig) {
    const int64_t micro_batches = rig.settings.train.integer("accumulate");
    for (int64_t micro_batch = 0; micro_batch < micro_batches; ++micro_batch) {
      for (const TensorView& view : rig.views) {
        Tensor x = project("head.layer1", features(tensor_of(view).chunk(micro_batches)[micro_batch]));
        x = keep("head.layer1", keep("head.layer1.relu", x.relu()));
        keep("head", keep("head.layer2", project("head.layer2", x)));
      }
    }
    Tensors rows;
    for (const int64_t view : {0, 1}) {
      for (int64_t micro_batch = 0; micro_batch < micro_batches; ++micro_batch)
        rows.push_back(activations_.at("head")[(2 * micro_batch) + view]);
    }
    return plain_losses(at::cat(rows), rig.settings.knobs.at("temperature"));
  }

  Tensor activation(const std::string& module, int64_t micro_batch) const {
    return at::cat(at::TensorList(activations_.at(module)).slice(2 * micro_batch, 2));
  }

  const Tensor& parameter(const std::string& name) const { return state.at("parameters." + name); }

  void expect_gradients(const Rig& rig, const Tensor& loss) const {
    for (const std::string& name : rig.parameters) {
      const Tensor expected = torch::autograd::grad({loss}, {parameter(name)}, {}, /*retain_graph=*/true).front();
      EXPECT_TRUE(is_close(tensor_of(rig.view("gradients." + name)), expected, kTolerance)) << name;
    }
  }

  std::map<std::string, Tensor> state;
  bool training = true;

 private:
  Tensor keep(const std::string& module, const Tensor& x) { return activations_[module].emplace_back(x); }

  Tensor project(const std::string& layer, const Tensor& x) {
    return normalize(layer + ".bn", keep(layer + ".linear", x.mm(parameter(layer + ".linear.weight").t())));
  }

  Tensor normalize(const std::string& module, const Tensor& x) {
    const auto buffer = [&](const std::string& leaf) { return state.at("buffers." + module + leaf); };
    if (training) buffer(".num_batches_tracked").add_(1);
    return keep(module, at::batch_norm(x, parameter(module + ".weight"), parameter(module + ".bias"),
                                       buffer(".running_mean"), buffer(".running_var"), training, 0.1, 1e-5, false));
  }

  std::map<std::string, Tensors> activations_;  // by micro-batch, and then by view
};

void expect_plain_step(Rig rig) {
  rig.step(1);
  PlainModel plain(rig);
  Tensors samples;
  const Backward backward = rig.run_backward(
      2, [&](int64_t /*micro_batch*/) { samples.push_back(tensor_of(rig.view("samples.loss")).clone()); });
  const Tensor losses = plain.losses(rig);
  EXPECT_NEAR(backward.loss, losses.mean().item<double>(), kTolerance);
  EXPECT_TRUE(is_close(at::cat(samples), losses, kTolerance));
  plain.expect_gradients(rig, losses.mean());
  for (const auto& [name, expected] : plain.state) {
    EXPECT_TRUE(is_close(tensor_of(rig.view(name)), expected, kTolerance)) << name;
  }
}

TEST(Model, AStepHasThePlainLossGradientsAndStatistics) {
  expect_plain_step(Rig());
  expect_plain_step(Rig("{trunk: {widths: [32, 32, 64, 32]}, method: {temperature: 0.5}}", 1, 9, 2));
}

TEST(Model, AccumulationGivesTheGradientOfTheWholeBatch) {
  expect_plain_step(Rig("{train: {batch_size: 24, accumulate: 3}}"));
}

TEST(Model, ABatchTooLargeToScoreAtOnceHasThePlainLossAndGradient) {
  Rig rig("{train: {batch_size: 1100}}", 2, 1);
  rig.run_backward();
  const Tensor embeddings = exact(tensor_of(rig.view("outputs.embeddings")));
  const Tensor losses = plain_losses(embeddings, 0.1);
  EXPECT_TRUE(is_close(tensor_of(rig.view("samples.loss")), losses, kTolerance));
  // The last BatchNorm starts with a weight of 1 and a bias of 0, so the embeddings are what its weight multiplies.
  const Tensor slopes = torch::autograd::grad({losses.mean()}, {embeddings}).front();
  EXPECT_TRUE(is_close(tensor_of(rig.view("gradients.head.layer2.bn.bias")), slopes.sum(0), kTolerance));
  EXPECT_TRUE(
      is_close(tensor_of(rig.view("gradients.head.layer2.bn.weight")), (slopes * embeddings).sum(0), kTolerance));
}

TEST(Model, EveryModuleShowsItsActivation) {
  Rig rig;
  for (const std::string& module : rig.engine->module_names()) rig.engine->watch(rig.id("activations." + module));
  PlainModel plain(rig);
  rig.run_backward();
  plain.losses(rig);
  for (const std::string& module : rig.engine->module_names()) {
    EXPECT_TRUE(is_close(tensor_of(rig.view("activations." + module)), plain.activation(module, 0), kTolerance))
        << module;
  }
  EXPECT_EQ(rig.values("outputs.features"), rig.values("activations.trunk"));
  EXPECT_EQ(rig.values("outputs.embeddings"), rig.values("activations.head"));
}

TEST(Model, AnAddedTermReachesTheGradientsFromEveryKindOfTensor) {
  const std::map<std::string, std::string> modules = {{"outputs.features", "trunk"},
                                                      {"outputs.embeddings", "head"},
                                                      {"activations.trunk.layer2.bn", "trunk.layer2.bn"},
                                                      {"activations.trunk.layer3.conv", "trunk.layer3.conv"},
                                                      {"parameters.trunk.layer2.conv.weight", ""}};
  Rig rig("{train: {batch_size: 16, accumulate: 2}}");
  for (const auto& [name, module] : modules) rig.engine->watch(rig.id(name));
  PlainModel plain(rig);
  const Backward backward = rig.run_backward(0, [&](int64_t micro_batch) {
    for (const auto& [name, module] : modules) {
      const Tensor tensor = tensor_of(rig.view(name));
      const Tensor gradient = noise_tensor(tensor.sizes().vec(), micro_batch);
      rig.engine->add_loss(rig.id(name), (tensor * gradient).sum().item<double>(), noise(tensor.numel(), micro_batch));
    }
  });
  Tensor loss = plain.losses(rig).mean();
  for (const int64_t micro_batch : {0, 1}) {
    for (const auto& [name, module] : modules) {
      const Tensor tensor = module.empty() ? plain.state.at(name) : plain.activation(module, micro_batch);
      loss = loss + (tensor * noise_tensor(tensor.sizes().vec(), micro_batch)).sum() / 2;
    }
  }
  EXPECT_NEAR(backward.loss, loss.item<double>(), 1e-3);
  plain.expect_gradients(rig, loss);
}

TEST(Model, EmbeddingUsesTheRunningStatisticsAndChangesNothing) {
  Rig rig;
  rig.step();
  const Snapshot before = rig.state();
  PlainModel plain(rig);
  plain.training = false;
  std::vector<float> features = rig.embed(rig.views[0]);
  EXPECT_TRUE(is_close(at::from_blob(features.data(), {8, 7}), plain.features(tensor_of(rig.views[0])), kTolerance));
  EXPECT_EQ(rig.state(), before);
}

}  // namespace
}  // namespace core
