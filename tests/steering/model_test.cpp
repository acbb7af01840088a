// Hooks steer the loss, the rates and the modules, and ask the model for features.
#include <cstring>
#include <numeric>

#include "tests/steering/rig.hpp"

namespace support {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using SteeringModel = Steering;

const Words kPlainSgd = sets({"optimizer={momentum: 0, weight_decay: 0}"});
constexpr const char* kFirstWeight = "parameters.trunk.layer1.conv.weight";
constexpr const char* kFirstMean = "buffers.trunk.layer1.bn.running_mean";

TEST_F(SteeringModel, TheLossWeightScalesTheLossAndItsGradients) {
  ASSERT_THAT(train(kQuick + kPlainSgd + hook("steer", "factors: [0.5]")), Exits(0));
  ASSERT_THAT(train(kQuick + kPlainSgd + hook("steer") + sets({"optimizer.lr=0.005"}), "slower"), Exits(0));
  EXPECT_EQ(tensor("out", kFirstWeight), tensor("slower", kFirstWeight));
  EXPECT_EQ(2 * column("loss").back(), column("loss", "slower").back());
}

TEST_F(SteeringModel, AKnobOnAGroupOfModulesIsTheSameAsItsKey) {
  ASSERT_THAT(train(kQuick + hook("steer", "knob: modules.trunk.layer*.lr_scale, factors: [0.25]")), Exits(0));
  ASSERT_THAT(train(kQuick + hook("steer") + sets({"modules={trunk: {lr_scale: 0.25}}"}), "key"), Exits(0));
  expect_same_state("out", "key", 0);

  const Words decay = kQuick + sets({"optimizer.weight_decay=1"});
  ASSERT_THAT(train(decay + hook("steer", "knob: modules.head.weight_decay, factors: [0]"), "knob"), Exits(0));
  ASSERT_THAT(train(decay + hook("steer") + sets({"modules={head: {weight_decay: 0}}"}), "none"), Exits(0));
  expect_same_state("knob", "none", 0);
}

TEST_F(SteeringModel, PatternsThatReachNothingAreRefused) {
  EXPECT_THAT(train(hook("steer", "knob: modules.trunc.lr_scale")), Exits(2, "reaches no parameter", "trunk"));
  EXPECT_THAT(train(hook("steer", "modules: trunk.layer9")), Exits(2, "matches no module"));
  EXPECT_THAT(train(hook("steer", "pattern: head, held_until: 1")), Exits(2, "expected it to match one of"));
}

TEST_F(SteeringModel, EvalModeInTheConfigHoldsStatisticsAndTrainsTheWeights) {
  ASSERT_THAT(train(kQuick + kEachStep + sets({"modules={trunk.layer1: {eval_mode: true}}"})), Exits(0));
  EXPECT_THAT(tensor("out", kFirstMean), testing::Each(0));
  EXPECT_NE(at_step(1, kFirstWeight), at_step(2, kFirstWeight));
  EXPECT_THAT(tensor("out", "buffers.trunk.layer2.bn.running_mean"), testing::Each(testing::Ne(0)));
}

TEST_F(SteeringModel, InEvalModeATrunkGivesTheFeaturesOfAnEvaluation) {
  const Words flags = kQuick + hook("steer", "embed_at: [3], watch: outputs.features");
  const Words held = sets({"modules={trunk: {eval_mode: true}}"});
  int number = 0;
  for (const Words& trunk : {Words{}, kTinyVit}) {
    for (const bool is_held : {true, false}) {
      const std::string out = std::to_string(++number);
      ASSERT_THAT(train(flags + trunk + (is_held ? held : Words{}), out), Exits(0));
      const Numbers embedded = seen_of("embed", out).at(0);
      Numbers trained = seen_of("outputs.features", out).at(2);
      trained.resize(embedded.size());
      EXPECT_EQ(testing::Value(trained, Pointwise(DoubleNear(1e-5), embedded)), is_held) << out;
    }
  }
}

TEST_F(SteeringModel, AHooksHoldOnAModuleLastsOverAResumeUntilItLetsGo) {
  expect_exact_resume(kEachStep + hook("steer", "held_until: 5"));
  for (const char* name : {kFirstWeight, kFirstMean}) {
    EXPECT_EQ(at_step(5, name, "broken"), at_step(1, name, "broken")) << name;
    EXPECT_NE(at_step(6, name, "broken"), at_step(5, name, "broken")) << name;
  }
}

TEST_F(SteeringModel, HeldModulesAndFeaturesAreTheSameWhenSharded) {
  // With seed 0, an input of the third ReLU is within rounding of zero.
  const Words three_steps = sets({"train.max_steps=3", "seed=1"});
  expect_same_when_sharded(three_steps + hook("steer", "held_until: 2, embed_at: [1, 3]"));
  EXPECT_THAT(seen_of("embed_samples", "two").at(1),
              Pointwise(DoubleNear(1e-4), seen_of("embed_samples", "one").at(1)));
  ASSERT_THAT(train(three_steps + sets({"eval=off"}) + sharded(2) + hook("steer", "held_until: 2"), "plain"), Exits(0));
  EXPECT_EQ(fingerprint("two"), fingerprint("plain"));
}

TEST_F(SteeringModel, EmbeddingChangesNothingAndGivesWhatTheCommandDoes) {
  const Words byol = kQuick + sets({"method={name: byol, predictor_size: 16}"});
  ASSERT_THAT(train(byol + hook("steer", "embed_at: [2, 8]")), Exits(0));
  ASSERT_THAT(train(byol + hook("steer", "embed_at: [2, 8], from: teacher"), "teacher"), Exits(0));
  ASSERT_THAT(train(byol + hook("steer"), "plain"), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("plain"));
  EXPECT_EQ(fingerprint("teacher"), fingerprint("plain"));
  for (const auto& [out, flags] : {std::pair{"out", Words{}}, {"teacher", Words{"--from", "teacher"}}}) {
    ASSERT_THAT(
        ssl_run(Words{"embed", out, "--data", "test-images-idx3-ubyte", "--to", "f.npy", "--overwrite"} + flags),
        Exits(0));
    std::array<float, 48> rows{};
    std::memcpy(rows.data(), read("f.npy").data() + 128, sizeof rows);
    Numbers expected(rows.begin() + 32, rows.end());
    expected.insert(expected.end(), rows.begin(), rows.begin() + 16);
    EXPECT_THAT(seen_of("embed_samples", out).at(1), Pointwise(DoubleNear(1e-5), expected)) << out;
  }
}

TEST_F(SteeringModel, ATeacherThatTheMethodLacksIsRefused) {
  EXPECT_THAT(train(hook("steer", "embed_at: [7], from: teacher")), Exits(2, "has no teacher"));
}

TEST_F(SteeringModel, AttentionMapsAndPatchTokensAreActivationsThatChangeNothing) {
  const std::string map = "activations.trunk.blocks.1.attn.map";
  ASSERT_THAT(
      train(kQuick + kTinyVit + hook("steer", "watch: [activations.*.attn.map, activations.trunk.patch_tokens]")),
      Exits(0));
  EXPECT_THAT(seen_of(map, "out", "shape").at(0), ElementsAre(32, 2, 10, 10));
  EXPECT_THAT(seen_of("activations.trunk.patch_tokens", "out", "shape").at(0), ElementsAre(32, 9, 8));
  const Numbers attention = seen_of(map).at(0);
  EXPECT_NEAR(std::accumulate(attention.begin(), attention.begin() + 10, 0.0), 1, 1e-5);
  ASSERT_THAT(train(kQuick + kTinyVit + hook("steer"), "plain"), Exits(0));
  expect_same_metrics("out", "plain");
}

TEST_F(SteeringModel, AnEvaluationComesOnRequestAndBySteps) {
  const Words flags = hook("teller", "at: 2") + sets({"eval.knn={every_steps: 3, every_epochs: 2}"});
  expect_exact_resume(flags);
  Numbers steps;
  for (const Json& line : metrics("broken")) {
    if (line.contains("knn/top1")) steps.push_back(line["step"]);
  }
  EXPECT_THAT(steps, ElementsAre(2, 3, 6, 8));
  EXPECT_THAT(train(hook("teller") + sets({"eval=off"})), Exits(2, "requires host.evaluate"));
}

}  // namespace
}  // namespace support
