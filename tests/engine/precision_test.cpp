#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "tests/engine/rig.hpp"

namespace core {
namespace {

double loss_scale(const Rig& rig) { return rig.values("optimizer.loss_scale").at(0); }

TEST(Precision, AutoIsFp32WhereOneDnnMayNotUseBf16) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, so that no other test sees the limit
  const auto run = [] {
    setenv("ONEDNN_MAX_CPU_ISA", "avx512_core", 1);
    std::_Exit(Rig("{train: {precision: auto}}").engine->precision() == "fp32" ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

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
