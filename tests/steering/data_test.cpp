// Hooks steer the views, their size, the pixels and the samples.
#include <set>

#include <numeric>

#include "tests/steering/rig.hpp"

namespace support {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using SteeringData = Steering;

Words views(const std::string& operations) {
  return sets({"method.views=[[" + operations + "], [" + operations + "]]"});
}

TEST_F(SteeringData, AKnobOnAViewIsTheSameAsItsKeyInTheConfig) {
  const std::string watch = "watch: inputs.view0";
  int number = 0;
  for (const auto& [knob, configured, turned] :
       {std::array<std::string, 3>{"views.solarize.p", "solarize: {p: 0.8}", "solarize: {p: 0.4}"},
        {"views.rotate.range", "rotate: {degrees: [-40, 40]}", "rotate: {degrees: [-20, 20]}"},
        {"views.strength", "rotate: {degrees: [-40, 40]}, solarize: {p: 0.8}",
         "rotate: {degrees: [-20, 20]}, solarize: {p: 0.4}"}}) {
    const std::string out = std::to_string(++number);
    const Words flags = kQuick + sets({"train.max_steps=2"});
    const std::string turning = ", factors: [1, 0.5], knob: " + knob;
    ASSERT_THAT(train(flags + views(configured) + hook("steer", watch + turning), out), Exits(0));
    ASSERT_THAT(train(flags + views(turned) + hook("steer", watch), out + "-key"), Exits(0));
    EXPECT_NE(seen_of("inputs.view0", out).at(0), seen_of("inputs.view0", out + "-key").at(0)) << knob;
    EXPECT_EQ(seen_of("inputs.view0", out).at(1), seen_of("inputs.view0", out + "-key").at(1)) << knob;
  }
}

TEST_F(SteeringData, TheImageSizeFollowsItsKnobInWholePatches) {
  const Words flags = kQuick + hook("steer", "knob: image_size, factors: [0, 0.5, 0.8, 1], watch: inputs.view1");
  const auto sides = [&](const std::string& out) {
    Numbers all;
    for (const Numbers& shape : seen_of("inputs.view1", out, "shape")) all.push_back(shape.at(3));
    return all;
  };
  ASSERT_THAT(train(flags + sets({"train.epochs=1"})), Exits(0));
  EXPECT_THAT(sides("out"), ElementsAre(4, 6, 10, 12));
  ASSERT_THAT(train(flags + sets({"train.epochs=1"}) + kTinyVit, "vit"), Exits(0));
  EXPECT_THAT(sides("vit"), ElementsAre(4, 8, 8, 12));
}

TEST_F(SteeringData, AScheduleGivesEachBatchItsOwnStepsFactor) {
  const Words growing =
      sets({"plugins.schedule={knob: image_size, curve: linear, start_factor: 0.5}", "train.epochs=1"});
  ASSERT_THAT(train(kQuick + growing + hook("steer", "watch: inputs.view0")), Exits(0));
  Numbers sides;
  for (const Numbers& shape : seen_of("inputs.view0", "out", "shape")) sides.push_back(shape.at(3));
  EXPECT_THAT(sides, ElementsAre(6, 8, 10, 12));
}

TEST_F(SteeringData, ABicubicCropIsSharperAndStaysBetweenBlackAndWhite) {
  const auto pixels = [&](const std::string& interpolation) {
    const std::string views = "method.views=[&view [{resized_crop: {interpolation: " + interpolation + "}}], *view]";
    EXPECT_THAT(
        train(kQuick + hook("steer", "watch: inputs.view0") + sets({views, "train.max_steps=1"}), interpolation),
        Exits(0));
    return seen_of("inputs.view0", interpolation).at(0);
  };
  const auto squares = [](const Numbers& values) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  };
  const Numbers cubic = pixels("bicubic");
  EXPECT_THAT(cubic, testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));
  EXPECT_GT(squares(cubic), squares(pixels("bilinear")));
}

TEST_F(SteeringData, AnImageSizeThatWouldGrowPastItsKeyIsRefused) {
  EXPECT_THAT(train(Words{"--plugins", "schedule"} + sets({"plugins.schedule={knob: image_size, end_factor: 2}"})),
              Exits(2, "takes the knob image_size to", "data.image_size"));
}

TEST_F(SteeringData, AKnobOfAnOperationThatNoViewHasIsRefused) {
  EXPECT_THAT(train(hook("steer", "knob: views.rotate.range")), Exits(2, "not a knob of this run", "views.strength"));
}

TEST_F(SteeringData, ScheduledViewsResumeExactly) {
  expect_exact_resume(hook("steer", "knob: image_size, factors: [0.5, 0.5, 0.7, 0.7, 1, 0.8]") +
                      Words{"--plugins", "schedule"} +
                      sets({"plugins.schedule={knob: views.strength, start_factor: 1.5, end_factor: 0.2}"}));
}

TEST_F(SteeringData, PixelsAreChangedBeforeTheyAreNormalisedAlsoWithAccumulation) {
  const Words flags = kQuick + views("normalize: {mean: 0.5, std: 0.125}") + sets({"train.accumulate=2"});
  ASSERT_THAT(train(flags + hook("steer", "pixels: pixels.view0, brightness: 0.75, watch: inputs.*")), Exits(0));
  EXPECT_EQ(seen_of("inputs.view0").size(), 16);
  EXPECT_THAT(seen_of("inputs.view0"), Each(Each(DoubleNear(2, 1e-6))));
  EXPECT_THAT(seen_of("inputs.view1").at(0), testing::Contains(testing::Lt(0)));
}

TEST_F(SteeringData, AHandlerThatLeavesThePixelsAloneChangesNothing) {
  ASSERT_THAT(train(kQuick + hook("steer")), Exits(0));
  ASSERT_THAT(train(kQuick, "plain"), Exits(0));
  expect_same_state("out", "plain");
}

const std::string kWeighted = "sampler: sampler.weights, weights: [3, 1, 0, 0], watch: [samples.index, samples.seed]";

TEST_F(SteeringData, AnEpochHoldsEachImageInProportionToItsWeight) {
  ASSERT_THAT(train(kQuick + hook("steer", kWeighted)), Exits(0));
  std::array<Numbers, 2> counts{Numbers(64), Numbers(64)};
  for (size_t step = 0; const Numbers& batch : seen_of("samples.index")) {
    for (const double index : batch) ++counts.at(step / 4).at(static_cast<size_t>(index));
    ++step;
  }
  EXPECT_THAT(counts[0], Each(1));
  for (size_t i = 0; i < 64; ++i) EXPECT_EQ(counts[1][i], (std::array{3, 1, 0, 0}.at(i % 4))) << i;
  std::set<double> seeds;
  for (const Numbers& batch : seen_of("samples.seed")) seeds.insert(batch.begin(), batch.end());
  EXPECT_GE(seeds.size(), 64 + 32);
}

TEST_F(SteeringData, WeightedSamplesResumeExactly) { expect_exact_resume(hook("steer", kWeighted)); }

TEST_F(SteeringData, WeightedSamplesAreTheSameOnTwoRanks) { expect_same_when_sharded(hook("steer", kWeighted)); }

TEST_F(SteeringData, WeightsByWhichNoEpochCanBeDrawnAreRefused) {
  EXPECT_THAT(train(hook("steer", "sampler: sampler.weights, weights: [1, -1]")), Exits(2, "has -1 for image 1"));
  EXPECT_THAT(train(hook("steer", "sampler: sampler.weights, weights: [0]")), Exits(2, "is 0 for every image"));
}

TEST_F(SteeringData, TheLabelsOfTheDatasetAreThoseOfItsSamples) {
  ASSERT_THAT(train(kQuick + hook("steer", "watch: [dataset.labels, samples.*]")), Exits(0));
  const Numbers labels = seen_of("dataset.labels").at(0);
  Numbers expected = seen_of("samples.index").at(0);
  for (double& index : expected) index = labels.at(static_cast<size_t>(index));
  EXPECT_EQ(labels.size(), 64);
  EXPECT_EQ(seen_of("samples.label").at(0), expected);
}

}  // namespace
}  // namespace support
