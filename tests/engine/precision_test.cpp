#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "tests/engine/rig.hpp"
#include "tests/model/near.hpp"

namespace core {
namespace {

double loss_scale(const Rig& rig) { return rig.values("optimizer.loss_scale").at(0); }

TEST(Precision, AutoIsFp32WithoutInstructionsForSixteenBits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, so that no other test sees the limit
  const auto run = [] {
    setenv("ONEDNN_MAX_CPU_ISA", "avx512_core", 1);
    setenv("ATEN_CPU_CAPABILITY", "default", 1);
    std::_Exit(Rig("{train: {precision: auto}}").engine->precision() == "fp32" ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(Precision, Int16IsRefusedWithoutAvx2) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    setenv("ATEN_CPU_CAPABILITY", "default", 1);
    try {
      const Rig rig("{train: {precision: int16}}");
    } catch (const Refusal& refusal) {
      std::cerr << refusal.what();
      std::_Exit(2);
    }
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(2), "train.precision is int16, and this run is on a CPU without AVX2");
}

TEST(Precision, Int16ForAGpuIsRefusedWithoutTheEngine) {
  EXPECT_THAT(
      [] { settings_of("{train: {precision: int16, device: cuda}}"); },
      testing::ThrowsMessage<Refusal>(testing::HasSubstr("train.precision is int16, and train.device is cuda")));
}

#ifdef __x86_64__

class InInt16 : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  }

  // Both are wide enough for the engine's own kernels.
  static Rig rig_with(const std::string& train, const std::string& trunk = "widths: [32, 32, 32, 32]") {
    return Rig("{train: {" + train + "}, trunk: {" + trunk + "}}", 3, 12, 2);
  }
  static inline const std::string kVit = "name: vit_tiny, patch_size: 4, width: 64, depth: 2, heads: 2";
};

TEST_F(InInt16, IsWhatAutoTakesWithAvx2Alone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::string expected = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h") ? "fp32" : "int16";
  const auto run = [&] {
    setenv("ONEDNN_MAX_CPU_ISA", "avx2", 1);
    setenv("ATEN_CPU_CAPABILITY", "avx2", 1);
    std::_Exit(rig_with("precision: auto").engine->precision() == expected ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST_F(InInt16, AStepIsNearThatOfFp32AndFeaturesAreTheSame) {
  Rig plain = rig_with("precision: fp32", kVit);
  Rig rounded = rig_with("precision: int16", kVit);
  const double expected = plain.run_backward().loss;
  const double found = rounded.run_backward().loss;
  EXPECT_NE(found, expected);
  EXPECT_NEAR(found, expected, 1e-3 * expected);
  EXPECT_TRUE(is_near(rounded.snapshot({"gradients."}), plain.snapshot({"gradients."}), 1e-2));
  EXPECT_EQ(rounded.embed(plain.views[0]), plain.embed(plain.views[0]));
}

TEST_F(InInt16, PassesThatAreMadeTwiceGiveTheSameBits) {
  for (const std::string& trunk : {std::string("widths: [32, 32, 32, 32]"), kVit}) {
    Rig once = rig_with("precision: int16, accumulate: 2", trunk);
    Rig twice = rig_with("precision: int16, accumulate: 2", trunk + ", checkpointing: true");
    for (const unsigned batch : {0, 1}) EXPECT_EQ(twice.step(batch).loss, once.step(batch).loss);
    EXPECT_TRUE(twice.state() == once.state()) << trunk;
  }
}

TEST_F(InInt16, RestoredStateContinuesBitForBit) {
  const auto make = [] { return rig_with("precision: int16", "name: resnet18, width: 32, small_stem: true"); };
  Rig unbroken = make();
  Rig resumed = make();
  unbroken.step(0);
  for (const auto& [name, values] : unbroken.state()) copy(resumed.view(name), unbroken.view(name));
  for (const unsigned batch : {1, 2}) EXPECT_EQ(resumed.step(batch).loss, unbroken.step(batch).loss);
}

#endif

TEST(Precision, AllHaveTheSameTensors) {
  EXPECT_EQ(Rig("{train: {precision: fp16}}").engine->tensor_names(), Rig().engine->tensor_names());
}

TEST(Precision, AnOverflowMovesOnlyTheLossScale) {
  Rig rig("{train: {precision: fp16, loss_scale: 1e30}}");
  Snapshot expected = rig.state();
  const Backward backward = rig.run_backward();
  EXPECT_TRUE(backward.overflowed);
  EXPECT_TRUE(std::isfinite(backward.loss));
  EXPECT_TRUE(is_finite(rig.view("outputs.embeddings")));
  EXPECT_THAT(rig.snapshot({"gradients."}), testing::IsEmpty());
  rig.finish(backward);
  expected["optimizer.loss_scale"][0] /= 2;
  EXPECT_EQ(rig.state(), expected);
}

TEST(Precision, TheLossScaleDoublesAfterGoodUpdatesInARowAndNeverFallsBelowOne) {
  Rig rig("{train: {precision: fp16, loss_scale: 2, loss_scale_growth_steps: 2}}");
  Values scales;
  for (const bool good : {true, false, true, true, false, false, true, true, true, true}) {
    rig.brightness = good ? 1 : NAN;
    EXPECT_EQ(rig.step().overflowed, !good);
    scales.push_back(loss_scale(rig));
  }
  EXPECT_EQ(scales, (Values{2, 1, 1, 2, 1, 1, 1, 2, 2, 4}));
}

TEST(Precision, TheLossScaleNeverGrowsToInfinity) {
  Rig rig("{train: {precision: fp16, loss_scale: 1e38, loss_scale_growth_steps: 1}}");
  rig.freeze("");
  for (int i = 0; i < 4; ++i) rig.step();
  EXPECT_FLOAT_EQ(loss_scale(rig), 2e38F);
}

TEST(Precision, OnlyFp16ScalesTheLoss) {
  Rig rig("{train: {precision: bf16, loss_scale: 1e38, loss_scale_growth_steps: 1}}");
  const double before = loss_scale(rig);
  EXPECT_EQ(rig.step().loss_scale, 1);
  EXPECT_EQ(loss_scale(rig), before);
}

TEST(Precision, GradientsAndAddedTermsComeOutUnscaled) {
  const auto gradient = [](const std::string& precision) {
    Rig rig("{train: {batch_size: 32, accumulate: 2, loss_scale: 64, precision: " + precision + "}}");
    rig.run_backward(0, [&](int64_t /*micro_batch*/) {
      for (const char* name : {"outputs.embeddings", "parameters.head.layer2.bn.bias"}) {
        rig.engine->add_loss(rig.id(name), 1, noise(rig.view(name).count(), 0));
      }
    });
    return rig.values("gradients.head.layer2.bn.bias");
  };
  EXPECT_THAT(gradient("fp16"), testing::Pointwise(testing::DoubleNear(0.05), gradient("fp32")));
}

// The last BatchNorm's weight sets the size of the embeddings, and a weight of 0 makes a column constant.
double loss_with(const std::string& precision, float size, int64_t constant_columns) {
  Rig rig("{train: {batch_size: 32, loss_scale: 1, precision: " + precision + "}}");
  rig.fill("parameters.head.layer2.bn.weight", size);
  std::fill_n(rig.view("parameters.head.layer2.bn.weight").floats(), constant_columns, 0);
  const double loss = rig.run_backward().loss;
  for (const std::string& name : rig.parameters) EXPECT_TRUE(is_finite(rig.view("gradients." + name))) << name;
  return loss;
}

TEST(Precision, HugeEmbeddingsAndConstantColumnsLeaveTheLossCloseToFp32) {
  for (const auto& [precision, huge] : {std::pair{"fp32", 1e30F}, {"bf16", 1e30F}, {"fp16", 1e4F}}) {
    for (const int64_t columns : {0, 1, 5}) {
      const double expected = loss_with("fp32", 1, columns);
      EXPECT_NEAR(loss_with(precision, huge, columns), expected, 0.03 * expected) << precision << " " << columns;
    }
  }
}

TEST(Precision, BlankImagesGiveTheLossOfAGuess) {
  for (const std::string precision : {"fp32", "bf16", "fp16"}) {
    Rig rig("{train: {precision: " + precision + "}}");
    rig.brightness = 0;
    EXPECT_NEAR(rig.step().loss, std::log(15), 1e-5);
    for (const auto& [name, values] : rig.state()) EXPECT_TRUE(is_finite(rig.view(name))) << name;
  }
}

}  // namespace
}  // namespace core
