// What must hold for every method, seen through the engine.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <numeric>

#include "tests/engine/rig.hpp"
#include "tests/model/near.hpp"
#include "tests/model/tiny.hpp"

namespace core {
namespace {

using testing::Each;
using testing::Not;

// On a ViT, and with no BatchNorm anywhere. Plain SGD leaves an error in a gradient as small as it is.
Rig tiny_rig(const std::string& method, const std::string& train = "", const std::string& keys = "") {
  return Rig("{method: " + tiny_method(method, (has_key(method, "batch_norm") ? ", batch_norm: false" : "") + keys) +
             ", trunk: " + kTinyVit + ", optimizer: {name: sgd, lr: 0.01}, train: {" + train + "}}");
}

class EachMethod : public testing::TestWithParam<std::string> {};

TEST_P(EachMethod, AccumulationOfFourGivesTheUpdatesOfOneLargeBatch) {
  Rig whole = tiny_rig(GetParam());
  Rig parts = tiny_rig(GetParam(), "accumulate: 4");
  for (unsigned batch = 0; batch < 2; ++batch) {
    const Backward expected = whole.run_backward(batch);
    const Backward found = parts.run_backward(batch);
    EXPECT_NEAR(found.loss, expected.loss, 1e-5 * std::max(std::abs(expected.loss), 1.0));
    EXPECT_TRUE(is_near(parts.snapshot({"gradients."}), whole.snapshot({"gradients."}), 1e-4));
    whole.finish(expected);
    parts.finish(found);
  }
  for (const auto& [name, values] : whole.snapshot({"buffers."}))  // teachers, centres and queues have moved twice
    EXPECT_THAT(parts.values(name), testing::Pointwise(testing::DoubleNear(1e-5), values)) << name;
}

TEST_P(EachMethod, GivesEveryParameterAGradient) {
  Rig rig = tiny_rig(GetParam());
  rig.run_backward();
  for (const std::string& name : rig.parameters) EXPECT_THAT(rig.values("gradients." + name), Not(Each(0))) << name;
}

TEST_P(EachMethod, AnOverflowMovesNothingButTheLossScale) {
  const std::string trunk = needs_vit(GetParam()) ? kTinyVit : "{}";
  Rig rig("{method: " + tiny_method(GetParam()) + ", trunk: " + trunk +
          ", train: {precision: fp16, loss_scale: 1e30}}");
  Snapshot before = rig.state();
  EXPECT_TRUE(rig.step().overflowed);
  before.at("optimizer.loss_scale").front() /= 2;
  EXPECT_EQ(rig.state(), before);
}

TEST_P(EachMethod, SixteenBitsAreCloseToFp32EvenWithHugeOutputsAndAConstantColumn) {
  const auto first_loss = [&](const std::string& precision, double factor) {
    Rig rig = tiny_rig(GetParam(), "loss_scale: 1, precision: " + precision);
    const bool is_linear = GetParam() == "distill" || GetParam() == "supervised";
    const std::string last = has_key(GetParam(), "hidden_size") ? "head.layer2.linear"
                             : is_linear                        ? "head"
                                                                : "head.predict";
    const TensorView weight = rig.view("parameters." + last + ".weight");
    scale(weight, factor);
    if (factor > 1) std::fill_n(weight.floats(), weight.shape[1], 0.0F);
    const Backward backward = rig.run_backward();
    EXPECT_TRUE(factor > 1 || !backward.overflowed);
    for (const auto& [name, values] : rig.snapshot({"gradients."})) EXPECT_TRUE(is_finite(rig.view(name))) << name;
    return backward.loss;
  };
  for (const double factor : {1.0, 1e4}) {
    const double expected = first_loss("fp32", factor);
    for (const char* precision : {"bf16", "fp16"}) {
      EXPECT_NEAR(first_loss(precision, factor), expected, 0.05 * std::max(std::abs(expected), 1.0))
          << precision << " times " << factor;
    }
  }
}

TEST_P(EachMethod, FollowsEachOfItsKnobs) {
  const auto after_two_steps = [&](const std::string& halved) {
    Rig rig = tiny_rig(GetParam());
    if (!halved.empty()) rig.settings.knobs.at(halved) /= 2;
    rig.step(0);
    rig.step(1);
    return rig.state();
  };
  const Snapshot usual = after_two_steps("");
  EXPECT_EQ(after_two_steps(""), usual);
  for (const std::string& knob : find_spec(methods(), GetParam())->knobs())
    EXPECT_NE(after_two_steps(knob), usual) << knob;
}

INSTANTIATE_TEST_SUITE_P(Methods, EachMethod, every_method(), named_by_value);

class EachTeacher : public testing::TestWithParam<std::string> {};

TEST_P(EachTeacher, IsAnAverageInFp32EvenAtAMomentumOfFourNinesUnderBf16) {
  Rig rig = tiny_rig(GetParam(), "precision: bf16", ", teacher_momentum: 0.9999");
  for (Rate& rate : rig.rates) rate.lr = GetParam() == "moco_v3" ? 20 : 1;  // whose gradients are small
  const std::string prefix = "buffers.teacher.";
  const auto students = [&](const std::string& name) { return rig.values("parameters." + name.substr(prefix.size())); };
  const Snapshot first = rig.snapshot({prefix});
  Snapshot expected = first;
  for (const auto& [name, values] : first) ASSERT_EQ(values, students(name)) << name;
  for (unsigned batch = 0; batch < 3; ++batch) {
    rig.step(batch);
    for (auto& [name, values] : expected) {
      std::ranges::transform(values, students(name), values.begin(),
                             [](double own, double student) { return std::lerp(own, student, 1e-4); });
    }
  }
  for (const auto& [name, values] : expected)
    EXPECT_THAT(rig.values(name), testing::Pointwise(testing::DoubleNear(2e-7), values)) << name;
  EXPECT_FALSE(is_near(first, expected, 1e-5));
}

TEST_P(EachTeacher, StandsStillAtAPaceOfZeroOrAMomentumScheduledPastOne) {
  for (const auto& [knob, value] : {std::pair{"teacher_pace", 0.0}, {"teacher_momentum", 1.5}}) {
    Rig rig = tiny_rig(GetParam());
    rig.settings.knobs.at(knob) = value;
    const Snapshot before = rig.snapshot({"buffers.teacher."});
    rig.step();
    EXPECT_EQ(rig.snapshot({"buffers.teacher."}), before) << knob;
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, EachTeacher,
                         testing::Values("moco", "byol", "dino", "dinov2", "ibot", "ijepa", "moco_v3"), named_by_value);

TEST(Moco, TheQueueTakesTheTeachersKeysAndDropsItsOldest) {
  constexpr int kKeys = 2 * 8;
  constexpr int kWidth = 6;
  Rig rig = tiny_rig("moco");
  rig.engine->watch(rig.id("activations.teacher.head"));
  const Values before = rig.values("buffers.head.queue");
  const Backward backward = rig.run_backward();
  Values expected = rig.values("activations.teacher.head");
  rig.finish(backward);
  ASSERT_EQ(expected.size(), kKeys * kWidth);
  for (auto row = expected.begin(); row != expected.end(); row += kWidth) {
    const double length = std::sqrt(std::inner_product(row, row + kWidth, row, 0.0));
    std::for_each(row, row + kWidth, [&](double& value) { value /= length; });
  }
  expected.insert(expected.end(), before.begin(), before.end() - (kKeys * kWidth));
  EXPECT_THAT(rig.values("buffers.head.queue"), testing::Pointwise(testing::DoubleNear(1e-6), expected));
}

class EachVariant : public testing::TestWithParam<std::pair<std::string, std::string>> {};

TEST_P(EachVariant, AccumulatesToTheGradientsOfOneBatchWithEveryPartOfAModernVit) {
  const auto rig_with = [&](const std::string& train) {
    return Rig("{method: " + tiny_method(GetParam().first, GetParam().second) +
               ", trunk: {name: vit_tiny, patch_size: 4, width: 8, depth: 2, heads: 2, drop_path: 0.2, registers: 2,"
               " positions: rope, mlp: swiglu, layer_scale: 0.5, lora_rank: 2, checkpointing: true},"
               " optimizer: {name: sgd, lr: 0.01}, train: {" +
               train + "}}");
  };
  Rig whole = rig_with("");
  Rig parts = rig_with("accumulate: 4");
  for (unsigned batch = 0; batch < 3; ++batch) {
    const Backward expected = whole.run_backward(batch);
    const Backward found = parts.run_backward(batch);
    EXPECT_NEAR(found.loss, expected.loss, 1e-5 * std::max(std::abs(expected.loss), 1.0));
    EXPECT_TRUE(is_near(parts.snapshot({"gradients."}), whole.snapshot({"gradients."}), 1e-4));
    whole.finish(expected);
    parts.finish(found);
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, EachVariant,
                         testing::Values(std::pair{"dinov2", ", centering: sinkhorn, separate_heads: true"},
                                         std::pair{"ibot", ", mask_probability: 0"},
                                         std::pair{"swav", ", queue_size: 12, queue_start: 1, batch_norm: false"},
                                         std::pair{"mae", ""}, std::pair{"ijepa", ""}),
                         [](const auto& each) { return each.param.first; });

TEST(Ibot, TheStudentSeesTheMaskTokenInPlaceOfTheAskedShareOfPatchesAndTheTeacherNever) {
  constexpr int kWidth = 8;
  Rig rig = tiny_rig("ibot", "", ", mask_probability: 1, mask_ratio: [0.5, 0.5]");
  for (const std::string network : {"parameters.trunk.", "buffers.teacher.trunk."})
    rig.fill(network + "mask_token", 1000);
  const auto masked_in = [&](const std::string& name) {
    return std::ranges::count_if(rig.values(name), [](double value) { return value > 500; }) / kWidth;
  };
  for (const char* name : {"activations.trunk.patch_embed", "activations.teacher.trunk.patch_embed"})
    rig.engine->watch(rig.id(name));
  rig.run_backward();
  EXPECT_EQ(masked_in("activations.trunk.patch_embed"), 2 * 8 * 4);  // of 9 patches, in two views of 8 images
  EXPECT_EQ(masked_in("activations.teacher.trunk.patch_embed"), 0);
  EXPECT_EQ(rig.view("outputs.embeddings").shape, (Shape{3 * 8, 6}));
}

TEST(Distill, TheTeacherNeverChangesAndSeesPixelsInItsOwnNormalization) {
  const auto teachers_features = [](const std::string& normalize, float brightness) {
    Rig rig("{method: {name: distill, teacher: {widths: [3, 3, 3, 5], mean: 0, std: 1}, views: [[" + normalize +
            "]]}}");
    rig.brightness = brightness;
    rig.engine->watch(rig.id("activations.frozen_teacher"));
    const Snapshot before = rig.snapshot({"buffers.frozen_teacher."});
    const Backward backward = rig.run_backward();
    const Values features = rig.values("activations.frozen_teacher");
    rig.finish(backward);
    EXPECT_EQ(before.size(), 24);
    EXPECT_EQ(rig.snapshot({"buffers.frozen_teacher."}), before);
    return features;
  };
  EXPECT_EQ(teachers_features("{normalize: {mean: 0, std: 0.25}}", 4), teachers_features("flip", 1));
  EXPECT_NE(teachers_features("flip", 4), teachers_features("flip", 1));
}

TEST(DeepCluster, EachCenterEndsAsTheDirectionOfTheMeanOfItsImages) {
  constexpr int kWidth = 6;
  Rig rig = tiny_rig("deepcluster_v2", "", ", clusterings: 1, kmeans_rounds: 100");
  rig.step(0);
  rig.step(1);
  const Values memory = rig.values("buffers.head.memory");
  const Values centers = rig.values("buffers.head.centers");
  std::map<size_t, Values> sums;
  for (size_t image = 0; image < memory.size(); image += kWidth) {
    Values cosines;
    for (size_t at = 0; at < centers.size(); at += kWidth)
      cosines.push_back(std::inner_product(&centers[at], &centers[at] + kWidth, &memory[image], 0.0));
    Values& sum = sums.try_emplace(std::ranges::max_element(cosines) - cosines.begin(), kWidth).first->second;
    for (int i = 0; i < kWidth; ++i) sum[i] += memory[image + i];
  }
  EXPECT_GT(sums.size(), 1);
  for (const auto& [center, sum] : sums) {
    const double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
    for (int i = 0; i < kWidth; ++i) EXPECT_NEAR(centers[(center * kWidth) + i], sum[i] / length, 1e-5);
  }
}

TEST(DeepCluster, CanLeaveAnImageUntrainedUntilItsEmbeddingIsRemembered) {
  Rig rig = tiny_rig("deepcluster_v2", "", ", first_epoch: remember");
  const Backward first = rig.run_backward();
  EXPECT_EQ(first.loss, 0);
  for (const std::string& name : rig.parameters) EXPECT_THAT(rig.values("gradients." + name), Each(0)) << name;
  rig.finish(first);
  EXPECT_GT(rig.run_backward().loss, 0);
  for (const std::string& name : rig.parameters) EXPECT_THAT(rig.values("gradients." + name), Not(Each(0))) << name;
}

// Each of 64 images has the same four patches, of which one is seen. A model that paints nothing shows which by its
// loss.
class Painting : public testing::Test {
 protected:
  static constexpr int kImages = 64;

  Painting() { rig_.engine->watch(rig_.id("activations.trunk.blocks")); }

  void run(const std::array<float, 4>& patches) {
    rig_.on_views = [&] {
      const TensorView& view = rig_.views.front();
      for (int64_t i = 0; i < view.count(); ++i) view.floats()[i] = patches.at((i / 8 % 2 * 2) + (i % 4 / 2));
    };
    rig_.run_backward();
  }

  std::vector<int> seen_patches() {
    Rig blank = make_rig();
    std::swap(blank, rig_);
    rig_.fill("parameters.head.predict.weight", 0);
    run({0, 1, std::sqrt(2.0F), std::sqrt(3.0F)});
    std::vector<int> seen;
    for (const double loss : rig_.values("samples.loss")) seen.push_back(static_cast<int>(std::lround(6 - (3 * loss))));
    std::swap(blank, rig_);
    return seen;
  }

  static Rig make_rig() {
    return Rig("{method: " + tiny_method("mae", ", normalize_pixels: false") +
                   ", trunk: {name: vit_tiny, patch_size: 2, width: 8, depth: 1, heads: 2}, train: {batch_size: 64}}",
               1, 4);
  }

  Rig rig_ = make_rig();
};

TEST_F(Painting, TheTrunkSeesNoHiddenPatch) {
  const std::vector<int> seen = seen_patches();
  run({1, 2, 3, 4});
  EXPECT_EQ(rig_.view("activations.trunk.blocks").shape, (Shape{kImages, 2, 8}));
  const Values before = rig_.values("outputs.embeddings");
  run({1, 2, -3, 4});
  const Values after = rig_.values("outputs.embeddings");
  const auto each = std::ssize(before) / kImages;
  for (int image = 0; image < kImages; ++image) {
    const auto first = image * each;
    EXPECT_EQ(std::equal(&before[first], &before[first] + each, &after[first]), seen[image] != 2) << image;
  }
}

TEST_F(Painting, EachHiddenPatchMeetsItsOwnTargetInWhateverOrder) {
  const std::vector<int> seen = seen_patches();
  run({1, -2, 3, -4});
  const Values losses = rig_.values("samples.loss");
  std::map<int, double> by_seen;
  for (int image = 0; image < kImages; ++image)
    EXPECT_NEAR(losses[image], by_seen.emplace(seen[image], losses[image]).first->second, 1e-4) << image;
  EXPECT_EQ(by_seen.size(), 4);
}

}  // namespace
}  // namespace core
