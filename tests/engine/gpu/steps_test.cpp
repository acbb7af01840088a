// Whole steps on the GPU's path, without a GPU: its kernels run in the emulator, and its graphs are recordings.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/engine/gpu/emulator.hpp"
#include "tests/engine/gpu/recorder.hpp"
#include "tests/engine/rig.hpp"

namespace core {
namespace {

enum class Path { kCpu, kKernels, kGraphs };

struct Trained {
  Values losses;
  Snapshot state;
  Snapshot gradients;  // of the first step
  int64_t replays;
};

// Rates and knobs differ at every step. `on_step` is called before each, and `on_loss` within it.
Trained train_on(Path path, const std::string& config, unsigned steps,
                 const std::function<void(Rig&, unsigned)>& on_step = {},
                 const std::function<void(Rig&)>& on_loss = {}) {
  accelerator() = path == Path::kCpu ? Accelerator{} : Accelerator{at::kCPU, 2, emulator::launch, record_stretches};
  Rig rig(config, 3, 8, 1, [&](const Settings& settings, EngineSpec spec) {
    spec.uses_graphs = path == Path::kGraphs;
    spec.hooks_steer_backward = on_loss != nullptr;
    return sslrun_make_engine(settings, spec);
  });
  Trained trained{};
  for (unsigned step = 0; step < steps; ++step) {
    for (auto& [name, value] : rig.settings.knobs) value *= 0.98;
    for (Rate& rate : rig.rates) rate = {1e-3 / (step + 1), 0.1 * step};
    if (on_step) on_step(rig, step);
    const Backward backward = rig.run_backward(step, [&](int64_t) { on_loss ? on_loss(rig) : void(); });
    if (step == 0) trained.gradients = rig.snapshot({"gradients."});
    rig.finish(backward);
    trained.losses.push_back(backward.loss);
  }
  trained.state = rig.state();
  trained.replays = rig.engine->device_use().replayed_passes;
  return trained;
}

// Each tensor's error counts against its own norm, and a little against that of all.
void expect_near(const Snapshot& found, const Snapshot& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  double largest = 0;
  for (const auto& [name, values] : expected) {
    for (const double value : values) largest = std::max(largest, std::abs(value));
  }
  for (const auto& [name, values] : expected) {
    double error = 0;
    double size = 1e-4 * largest * largest;
    for (size_t i = 0; i < values.size(); ++i) {
      error += std::pow(found.at(name)[i] - values[i], 2);
      size += values[i] * values[i];
    }
    EXPECT_LE(std::sqrt(error), tolerance * std::sqrt(size)) << name;
  }
}

const std::string kConvnet = "trunk: {widths: [8, 8, 16, 16]}";
const std::string kResNet = "trunk: {name: resnet18, width: 8, small_stem: true}";
const std::string kVit = "trunk: {name: vit_tiny, width: 32, heads: 1, depth: 2, patch_size: 2, drop_path: 0.3";
const std::string kHead = ", hidden_size: 16, output_size: 8";
const std::string kMae = "method: {name: mae, decoder_width: 32, decoder_heads: 1, decoder_depth: 1}";
const std::string kDino =
    "method: {name: dino, prototypes: 16, views: [[flip], [flip], {size: 4, operations: [flip]}]" + kHead + "}";
const std::string kDinoV2 = "method: {name: dinov2, prototypes: 16, views: [[flip], [flip]]" + kHead + "}";

TEST(GpuPath, TrainsAsTheCpuDoes) {
  const Names configs = {
      kResNet + ", method: {name: simclr" + kHead + "}, optimizer: {name: lars}",
      kConvnet + ", method: {name: byol, predictor_size: 12" + kHead + "}, optimizer: {name: sgd, nesterov: true}",
      kVit + ", layer_scale: 0.5}, " + kDino + ", optimizer: {name: adamw, eps: 1e-2}",
      kVit + "}, " + kDinoV2 + ", optimizer: {name: sgd}",
      kVit + "}, " + kMae + ", optimizer: {name: sgd}, train: {accumulate: 2}"};
  for (const std::string& config : configs) {
    SCOPED_TRACE(config);
    const Trained found = train_on(Path::kKernels, "{" + config + "}", 2);
    const Trained expected = train_on(Path::kCpu, "{" + config + "}", 2);
    EXPECT_NEAR(found.losses[0], expected.losses[0], 1e-4 * std::abs(expected.losses[0]));
    expect_near(found.gradients, expected.gradients, 2e-3);
    expect_near(found.state, expected.state, 2e-2);
  }
}

TEST(GpuPath, HasNearlyTheSameGradientsIn16Bits) {
  const std::string model = "{" + kVit + "}, " + kMae + ", train: {loss_scale: 64, precision: ";
  const Trained expected = train_on(Path::kCpu, model + "fp32}}", 1);
  expect_near(train_on(Path::kKernels, model + "bf16}}", 1).gradients, expected.gradients, 4e-2);
  expect_near(train_on(Path::kKernels, model + "fp16}}", 1).gradients, expected.gradients, 5e-3);
}

void expect_replayed_exactly(const std::string& config, unsigned steps, int64_t replays,
                             const std::function<void(Rig&, unsigned)>& on_step = {},
                             const std::function<void(Rig&)>& on_loss = {}) {
  SCOPED_TRACE(config);
  const Trained found = train_on(Path::kGraphs, "{" + config + "}", steps, on_step, on_loss);
  const Trained expected = train_on(Path::kKernels, "{" + config + "}", steps, on_step, on_loss);
  EXPECT_EQ(found.replays, replays);
  EXPECT_EQ(found.losses, expected.losses);
  expect_near(found.state, expected.state, 0);
}

TEST(Graphs, ReplayAPassOnNewImagesNoiseLabelsRatesAndKnobs) {
  expect_replayed_exactly(kConvnet + ", method: {name: simclr" + kHead + "}, train: {accumulate: 2}", 2, 3);
  expect_replayed_exactly(kConvnet + ", method: {name: supervised}", 3, 2);
  expect_replayed_exactly(kConvnet + ", method: {name: moco, queue_size: 16" + kHead + "}, train: {accumulate: 2}", 2,
                          3);
  expect_replayed_exactly(kVit + ", checkpointing: true}, " + kDino, 3, 2);
  expect_replayed_exactly(kVit + "}, " + kDinoV2, 3, 2);
  expect_replayed_exactly(kVit + "}, " + kMae + ", train: {precision: bf16}", 3, 2);
}

TEST(Graphs, AreCapturedAgainWhenOtherParametersAreFrozen) {
  expect_replayed_exactly(kConvnet + ", method: {name: simclr" + kHead + "}", 5, 3,
                          [](Rig& rig, unsigned step) { rig.freeze(step < 2 ? "trunk." : "none"); });
}

TEST(Graphs, TakeALossThatAHookAddsInSomeStepsAlone) {
  bool adds = false;
  expect_replayed_exactly(
      kConvnet + ", method: {name: simclr" + kHead + "}", 4, 3, [&](Rig&, unsigned step) { adds = step == 2; },
      [&](Rig& rig) {
        if (adds) rig.engine->add_loss(rig.id("outputs.features"), 1, noise(rig.view("outputs.features").count(), 1));
      });
}

TEST(Graphs, GiveTheirMemoryToAnEmbeddingAndAreCapturedAgain) {
  expect_replayed_exactly(kConvnet + ", method: {name: supervised}", 4, 2, [](Rig& rig, unsigned step) {
    if (step == 2) rig.embed(rig.views.front());
  });
}

TEST(GpuPath, AnEmbeddingWithOtherWeightsInMidStepLeavesTheGradientsAlone) {
  const std::string config = "{" + kVit + "}, method: {name: supervised}, train: {precision: bf16}}";
  const Trained found = train_on(Path::kKernels, config, 1, {}, [](Rig& rig) {
    const TensorView weight = rig.view("parameters.trunk.blocks.1.mlp.fc1.weight");
    scale(weight, 4);
    rig.embed(rig.views.front());
    scale(weight, 0.25);
  });
  expect_near(found.gradients, train_on(Path::kKernels, config, 1, {}, [](Rig&) {}).gradients, 0);
}

TEST(Graphs, ARunGoesOnWithoutThemIfTheModelCannotBeCaptured) {
  testing::internal::CaptureStderr();
  expect_replayed_exactly(
      kVit + "}, method: {name: ijepa, predictor_width: 32, predictor_depth: 1, predictor_heads: 1}", 2, 0);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("could not be captured as CUDA graphs, and runs without them"),
            std::string::npos);
}

}  // namespace
}  // namespace core
