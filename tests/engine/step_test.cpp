#include <fmt/format.h>

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "tests/engine/rig.hpp"

namespace core {
namespace {

using testing::Each;
using testing::IsEmpty;

// Wide enough for the engine's own convolutions.
const std::string kWide = "trunk: {widths: [32, 32, 32, 32]}";

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
}

int64_t resident_pages() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident;
}

TEST(Engine, LoadingTheLibraryStartsNoThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, which has not loaded it yet
  EXPECT_EXIT(std::_Exit(engine_maker() != nullptr && thread_count() == 1 ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Engine, TheSeedAloneDecidesTheFirstWeights) {
  EXPECT_EQ(Rig("{seed: 1}").state(), Rig("{seed: 1, train: {precision: bf16, accumulate: 2}}").state());
  EXPECT_NE(Rig("{seed: 1}").state(), Rig("{seed: 2}").state());
}

TEST(Engine, FirstWeightsFillPyTorchsRange) {
  const auto [least, most] = std::ranges::minmax(Rig("{" + kWide + "}").values("parameters.trunk.layer2.conv.weight"));
  EXPECT_NEAR(least * std::sqrt(32 * 9), -1, 0.01);
  EXPECT_NEAR(most * std::sqrt(32 * 9), 1, 0.01);
}

TEST(Step, TensorsExistOnlyWhileTheyMeanSomething) {
  Rig rig;
  const Names passing = {"outputs.", "activations.", "loss", "samples.", "gradients."};
  EXPECT_THAT(rig.snapshot(passing), IsEmpty());
  const float* features = nullptr;
  const Backward backward = rig.run_backward(0, [&](int64_t /*part*/) {
    EXPECT_THAT(rig.snapshot({"gradients.", "activations.trunk.layer1"}), IsEmpty());
    EXPECT_EQ(rig.view("outputs.embeddings").shape, (Shape{16, 5}));
    EXPECT_EQ(rig.view("loss").shape, Shape{});
    features = rig.view("outputs.features").floats();
  });
  EXPECT_EQ(rig.view("outputs.features").floats(), features);
  EXPECT_EQ(rig.snapshot({"gradients."}).size(), rig.parameters.size());
  rig.finish(backward);
  EXPECT_THAT(rig.snapshot(passing), IsEmpty());
}

TEST(Step, TrainingLowersTheLoss) {
  Rig rig;
  const double first = rig.step().loss;
  for (int i = 0; i < 30; ++i) rig.step();
  EXPECT_LT(rig.step().loss, first / 2);
}

TEST(Step, AnyChannelCountAndImageSizeTrains) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    for (const auto& [channels, size] : {std::pair{1, 1}, {1, 5}, {7, 2}, {32, 1}}) {
      Rig rig("{train: {batch_size: 2, precision: " + precision + "}}", channels, size);
      EXPECT_TRUE(std::isfinite(rig.step().loss)) << precision << " " << channels << " " << size;
    }
  }
}

TEST(Step, WatchingChangesNoBit) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    const std::string config = "{train: {loss_scale: 8, precision: " + precision + "}}";
    Rig plain(config);
    Rig watched(config);
    for (size_t id = 0; id < watched.engine->tensor_names().size(); ++id) watched.engine->watch(id);
    plain.step();
    watched.finish(watched.run_backward(0, [&](int64_t /*part*/) { watched.snapshot({""}); }));
    EXPECT_EQ(watched.state(), plain.state()) << precision;
  }
}

TEST(Step, RestoredStateContinuesBitForBit) {
  for (const std::string optimizer : {"adamw", "sgd", "lars"}) {
    for (const std::string precision : {"fp32", "bf16", "fp16"}) {
      const std::string config = fmt::format(
          "optimizer: {}, train: {{accumulate: 2, loss_scale: 4, loss_scale_growth_steps: 2, precision: {}}}, {}",
          optimizer, precision, kWide);
      Rig unbroken("{" + config + "}", 3, 4, 2);
      Rig resumed("{seed: 5, " + config + "}", 3, 4, 2);
      for (const unsigned batch : {0, 1, 2}) unbroken.step(batch);
      for (const auto& [name, values] : unbroken.state()) copy(resumed.view(name), unbroken.view(name));
      for (const unsigned batch : {3, 4}) EXPECT_EQ(resumed.step(batch).loss, unbroken.step(batch).loss);
      EXPECT_TRUE(resumed.state() == unbroken.state()) << optimizer << " " << precision;
    }
  }
}

TEST(Step, ADiscardedUpdateMovesNothing) {
  Rig rig("{train: {accumulate: 2, precision: fp16, loss_scale: 2}}");
  rig.step();
  const Snapshot before = rig.state();
  ASSERT_FALSE(rig.run_backward(1).overflowed);
  EXPECT_NE(rig.state(), before);
  rig.engine->discard_update();
  EXPECT_EQ(rig.state(), before);
}

TEST(Step, FrozenParametersKeepTheirValuesAndMoments) {
  for (const std::string prefix : {"trunk.layer1", "trunk.layer2.conv", "trunk.layer3.bn.bias", "trunk", "head", ""}) {
    Rig rig("{" + kWide + "}");
    Rig free("{" + kWide + "}");
    rig.step();
    free.step();
    rig.freeze(prefix);
    const Names kept = {"parameters." + prefix, "optimizer." + prefix};
    const Snapshot before = rig.snapshot(kept);
    const Backward backward = rig.run_backward(1, [&](int64_t /*part*/) {
      rig.engine->add_loss(rig.id("outputs.features"), 0, std::vector<float>(rig.view("outputs.features").count()));
    });
    EXPECT_THAT(rig.snapshot({"gradients." + prefix}), IsEmpty());
    rig.finish(backward);
    free.step(1);
    EXPECT_TRUE(rig.snapshot(kept) == before) << prefix;
    for (const auto& [name, values] : rig.state()) {
      EXPECT_TRUE(before.contains(name) || values == free.values(name)) << prefix << ": " << name;
    }
  }
}

TEST(Step, ATermThatDoesNotFitIsRefused) {
  Rig rig;
  rig.run_backward(0, [&](int64_t /*part*/) {
    for (const char* name : {"outputs.features", "activations.trunk.layer1", "buffers.head.layer2.bn.running_var"}) {
      EXPECT_THROW(rig.engine->add_loss(rig.id(name), 0, noise(5, 0)), std::invalid_argument) << name;
    }
  });
}

TEST(Step, DivergenceShowsAsNanAndThrowsNothing) {
  for (const std::string precision : {"fp32", "bf16"}) {
    Rig rig(fmt::format("{{optimizer: {{name: sgd, lr: 1e30}}, train: {{precision: {}}}, {}}}", precision, kWide));
    rig.step();
    EXPECT_TRUE(std::isnan(rig.run_backward().loss));
    EXPECT_THAT(rig.values("outputs.embeddings"), Each(testing::IsNan()));
  }
}

TEST(Step, MemoryAndThreadsStayFlat) {
  Rig rig("{train: {accumulate: 2}, " + kWide + "}", 3, 8, 2);
  rig.engine->watch(rig.id("activations.trunk.layer1.bn"));
  for (int i = 0; i < 10; ++i) rig.step();
  const int64_t threads = thread_count();
  const int64_t pages = resident_pages();
  for (int i = 0; i < 200; ++i) rig.step();
  EXPECT_EQ(thread_count(), threads);
  EXPECT_LT(resident_pages() - pages, 500);  // a first layer that leaked one activation a step would add 1,600
}

}  // namespace
}  // namespace core
