// The hooks that protect a run: nan_check, rollback, grad_clip, collapse_check and time_limit.
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <numbers>

#include "plugins/time_limit/duration.hpp"
#include "tests/plugins/stock.hpp"

namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using testing::Not;

// A hook with one of each kind of tensor, all finite.
Stock with_model(const std::string& name, const Options& options = {}) {
  Stock hook(name, options);
  for (const char* tensor :
       {"inputs.view0", "outputs.features", "loss", "parameters.w", "gradients.w", "buffers.mean"}) {
    hook.set_floats(tensor, {1});
  }
  hook.set_ints("samples.index", {0});
  return hook;
}

TEST(NanCheck, NamesTheTensorAndSavesDiagnosticsOnce) {
  Stock hook = with_model("nan_check");
  hook.answer("checkpoint_model", std::string("/out/d"));
  EXPECT_EQ(hook.on("on_backward"), "");
  hook.go_to(7);
  hook.set_floats("outputs.features", {INFINITY});
  EXPECT_THAT(hook.on("on_backward"),
              AllOf(testing::StartsWith("host.fail(\"outputs.features is not finite at step 7\")\ncheckpoint_model("),
                    HasSubstr("/out/d/inputs.safetensors"), HasSubstr("/out/d/outputs.safetensors")));
  EXPECT_EQ(hook.on("on_backward"), "");
}

TEST(NanCheck, FindsBadBuffersAtTheEndOfAnEpoch) {
  Stock hook = with_model("nan_check");
  hook.set_floats("buffers.mean", {NAN});
  EXPECT_THAT(hook.on("on_epoch_end"), HasSubstr("buffers.mean is not finite"));
}

TEST(NanCheck, LeavesAStepThatWillBeUndone) {
  Stock hook = with_model("nan_check");
  hook.set_floats("loss", {NAN});
  hook.run().loss = NAN;
  hook.run().rewinding = true;
  EXPECT_EQ(hook.on("on_loss"), "");
  hook.run().rewinding = false;
  EXPECT_THAT(hook.on("on_loss"), HasSubstr("host.fail"));
}

// Every step ends with a save and a restore, so each test also covers a resume.
class Rollback : public testing::Test {
 protected:
  Rollback() { hook.answer("host.remember", true); }

  std::string step(double loss) {
    hook.go_to(++steps);
    hook.run().loss = loss;
    hook.run().rewinding = false;
    std::string calls = hook.on("on_loss");
    hook.run().rewinding = calls.starts_with("host.rewind");
    calls += hook.on("on_backward");
    hook.restart();
    return calls;
  }

  // Losses that are 0.1 above and below `level` in turn.
  std::string steady(int count, double level) {
    std::string calls;
    for (int i = 0; i < count; ++i) calls += step(level + (i % 2 == 0 ? 0.1 : -0.1));
    return calls;
  }

  Stock hook = with_model("rollback", {{"every_steps", "30"}, {"max_rollbacks", "2"}});
  int64_t steps = 0;
};

TEST_F(Rollback, GoesBackABoundedNumberOfTimes) {
  EXPECT_EQ(step(NAN), "host.rewind(\"the loss is not finite at step 1\")\n");
  steady(40, 1);
  EXPECT_THAT(step(INFINITY), HasSubstr("host.rewind"));
  EXPECT_EQ(hook.metric("rollbacks"), 2);
  EXPECT_THAT(step(NAN), AllOf(HasSubstr("host.fail"), HasSubstr("max_rollbacks"), Not(HasSubstr("host.rewind"))));
}

TEST_F(Rollback, CountsAStepOnceHoweverManyOfItsPartsAreBad) {
  step(NAN);
  EXPECT_EQ(hook.on("on_loss"), "");
}

TEST_F(Rollback, TellsASpikeFromNoiseAlsoInANegativeLoss) {
  EXPECT_EQ(steady(25, -5), "");
  EXPECT_EQ(step(-4.5), "");
  EXPECT_THAT(step(-1), HasSubstr("host.rewind(\"the loss jumped"));
}

TEST_F(Rollback, RemembersNothingWhileTheLossIsUnusuallyHigh) {
  EXPECT_EQ(steady(29, 1), "");
  EXPECT_EQ(step(1.5), "");
  EXPECT_EQ(step(1), "host.remember()\n");
  EXPECT_EQ(steady(29, 1), "");
}

TEST_F(Rollback, TheHigherLossOfOlderWeightsIsNoSpike) {
  hook.option("every_steps", "1000");
  steady(25, 9);
  steady(200, 1);
  EXPECT_THAT(step(NAN), HasSubstr("host.rewind"));
  EXPECT_EQ(step(9), "");
}

TEST_F(Rollback, GoesBackBeforeABadGradientReachesTheWeights) {
  hook.set_floats("gradients.w", {NAN});
  EXPECT_THAT(step(1), HasSubstr("host.rewind(\"gradients.w is not finite"));
}

TEST_F(Rollback, GoesBackFromAStateThatCannotBeRemembered) {
  hook.answer("host.remember", false);
  EXPECT_THAT(steady(30, 1), HasSubstr("host.rewind(\"the state is not finite at step 30"));
}

std::vector<float> clipped(const char* max_norm, float first, double norm) {
  Stock hook("grad_clip", {{"max_norm", max_norm}});
  hook.set_floats("gradients.a", {first});
  hook.set_floats("gradients.b", {4});
  hook.fire("on_start");
  hook.fire("on_backward");
  EXPECT_DOUBLE_EQ(hook.metric("grad_norm"), norm);
  return {hook.floats("gradients.a")[0], hook.floats("gradients.b")[0]};
}

TEST(GradClip, ScalesAllGradientsTogetherAndOnlyDown) {
  EXPECT_THAT(clipped("1", 3, 5), ElementsAre(FloatEq(0.6), FloatEq(0.8)));
  EXPECT_THAT(clipped("6", 3, 5), ElementsAre(3, 4));
  EXPECT_THAT(clipped("1", INFINITY, INFINITY), ElementsAre(INFINITY, 4));
}

TEST(GradClip, RefusesToEraseGradientsOrClipWeights) {
  EXPECT_THAT(with_model("grad_clip", {{"max_norm", "0"}}).error_of("on_start"), HasSubstr("max_norm"));
  EXPECT_THAT(with_model("grad_clip", {{"gradients", "parameters.*"}}).error_of("on_start"),
              HasSubstr("gradients.trunk"));
}

std::string check_features(Stock& hook, const std::vector<float>& values, int64_t rows) {
  hook.set_floats("outputs.features", values, {rows, std::ssize(values) / rows});
  return hook.on("on_backward");
}

// A dense matrix with the given singular values, made from two bases of cosines.
std::vector<float> with_singular_values(const std::vector<double>& values, int rows, int columns) {
  const auto basis = [](int k, int i, int n) {
    return std::sqrt(2.0 / n) * std::cos(std::numbers::pi * (k + 1) * (i + 0.5) / n);
  };
  std::vector<float> matrix;
  for (int cell = 0; cell < rows * columns; ++cell) {
    double sum = 0;
    for (int k = 0; k < std::ssize(values); ++k)
      sum += values[k] * basis(k, cell / columns, rows) * basis(k, cell % columns, columns);
    matrix.push_back(static_cast<float>(sum));
  }
  return matrix;
}

TEST(CollapseCheck, TheEffectiveRankIsThatOfTheSingularValues) {
  Stock hook("collapse_check");
  for (const auto& [rows, columns] : {std::pair{40, 12}, {12, 40}, {9, 9}}) {
    check_features(hook, with_singular_values({3, 3, 3, 3, 3}, rows, columns), rows);
    EXPECT_NEAR(hook.metric("features/effective_rank"), 5, 1e-3);
    check_features(hook, with_singular_values({4e20, 2e20, 1e20, 1e20}, rows, columns), rows);
    EXPECT_NEAR(hook.metric("features/effective_rank"), std::pow(2, 1.75), 1e-3);
  }
}

TEST(CollapseCheck, MeasuresFeaturesThatAreSpreadAlignedOrZero) {
  Stock hook("collapse_check");
  const auto measured = [&](const std::vector<float>& values) {
    check_features(hook, values, 4);
    return std::vector{hook.metric("features/spread"), hook.metric("features/effective_rank")};
  };
  EXPECT_THAT(measured({1, 0, -1, 0, 0, 1, 0, -1}), testing::Pointwise(testing::DoubleNear(1e-4), {1, 2}));
  EXPECT_THAT(measured({1, 2, 2, 4, 3, 6, 1, 2}), testing::Pointwise(testing::DoubleNear(1e-4), {0, 1}));
  EXPECT_THAT(measured({0, 0, 0, 0, 0, 0, 0, 0}), ElementsAre(0, 0));
  EXPECT_THAT(measured({1, 0, NAN, 0, 0, 1, 0, 1}), testing::Each(testing::IsNan()));
}

TEST(CollapseCheck, ActsOnACollapseThatLasts) {
  const std::vector<float> collapsed(9, 1);
  for (const std::string action : {"warn", "stop", "fail"}) {
    Stock hook("collapse_check", {{"action", action}, {"patience", "1"}});
    EXPECT_EQ(check_features(hook, collapsed, 3), "");
    EXPECT_EQ(check_features(hook, {1, 0, 0, 0, 1, 0, 0, 0, 1}, 3), "");
    EXPECT_EQ(check_features(hook, collapsed, 3), "");
    hook.restart();
    EXPECT_THAT(check_features(hook, collapsed, 3), HasSubstr("host." + action + "(\"the features have collapsed"));
    EXPECT_EQ(check_features(hook, collapsed, 3).empty(), action == "warn");
  }
}

TEST(CollapseCheck, WarnsOfAHeadThatHasCollapsedOnSoundFeatures) {
  Stock hook("collapse_check", {{"action", "fail"}, {"patience", "0"}});
  hook.set_floats("outputs.embeddings", {1, 2, 1, 2, 1, 2}, {3, 2});
  EXPECT_THAT(check_features(hook, {1, 0, 0, 0, 1, 0, 0, 0, 1}, 3),
              testing::StartsWith("host.warn(\"the head has collapsed"));
  hook.set_floats("outputs.embeddings", {1, 0, 0, 1, -1, 0}, {3, 2});
  EXPECT_EQ(check_features(hook, {1, 0, 0, 0, 1, 0, 0, 0, 1}, 3), "");
}

TEST(TimeLimit, ReadsTimesAsPeopleWriteThem) {
  for (const char* text : {"5400s", "90m", "90 min", "1h30m", "1h 30m", "1.5 hours", "01:30:00", "0-01:30:00"}) {
    EXPECT_EQ(parse_seconds(text), 5400) << text;
  }
  EXPECT_EQ(parse_seconds("2-00:00:01"), parse_seconds("2d1s"));
  for (const char* text : {"", "30", "4:00", "1h30", "-1h", "h", "5ms", "nans", "infh", "1:2:3:4", "1:-2:3"}) {
    EXPECT_EQ(parse_seconds(text), std::nullopt) << text;
  }
}

TEST(TimeLimit, RefusesWhatItCannotReadOrMeet) {
  EXPECT_THAT(Stock("time_limit", {{"limit", "30"}}).error_of("on_start"), HasSubstr("limit is '30'"));
  EXPECT_THAT(Stock("time_limit", {{"limit", "1m"}, {"margin", "2m"}}).error_of("on_start"), HasSubstr("no time"));
}

std::string first_step(const Options& options, bool rehearsal = false) {
  Stock hook("time_limit", options);
  hook.run().rehearsal = rehearsal;
  hook.fire("on_start");
  return hook.on("on_step");
}

TEST(TimeLimit, InterruptsOnlyARealRunWhoseTimeIsUp) {
  EXPECT_EQ(first_step({{"limit", "9d"}}), "");
  EXPECT_THAT(first_step({{"limit", "9d"}, {"margin", "777599.9999s"}}), HasSubstr("host.interrupt"));
  EXPECT_EQ(first_step({{"limit", "0.0001s"}}, true), "");
}

TEST(TimeLimit, LetsARunThatMadeAllItsStepsFinish) {
  Stock hook("time_limit", {{"limit", "0.0001s"}});
  hook.fire("on_start");
  hook.go_to(90);
  EXPECT_THAT(hook.on("on_epoch_end"), HasSubstr("host.interrupt"));
  hook.go_to(100);
  EXPECT_EQ(hook.on("on_epoch_end"), "");
}

TEST(TimeLimit, FollowsTheSlurmJobUnlessGivenALimit) {
  setenv("SLURM_JOB_END_TIME", std::to_string(std::time(nullptr) + 3600).c_str(), 1);
  EXPECT_EQ(first_step({}), "");
  EXPECT_THAT(first_step({{"margin", "2h"}}), HasSubstr("host.interrupt"));
  EXPECT_EQ(first_step({{"limit", "9d"}, {"margin", "2h"}}), "");
  unsetenv("SLURM_JOB_END_TIME");
  EXPECT_THAT(first_step({}), AllOf(HasSubstr("host.warn"), Not(HasSubstr("host.interrupt"))));
}

}  // namespace
