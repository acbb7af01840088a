// The hooks that steer a run: lr_schedule, schedule, plateau, early_stop, checkpoint, freeze and ema.
#include <cmath>

#include "tests/plugins/stock.hpp"

namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Numbers = std::vector<double>;

constexpr double kUnwritten = -1;

Numbers factors(const char* name, const Options& options, int64_t steps, const char* knob = "lr") {
  Stock hook(name, options);
  hook.run().steps = steps;
  Numbers all;
  for (int64_t step = 1; step <= steps; ++step) {
    hook.go_to(step);
    hook.fire("on_batch");
    all.push_back(hook.factor(knob));
  }
  return all;
}

// Ends an epoch of ten steps, after an evaluation that gave `score`.
std::string end_epoch(Stock& hook, int64_t epoch, double score) {
  hook.go_to(epoch * 10);
  hook.fire("on_step");
  if (score != kUnwritten) hook.set_metric("knn/top1", score);
  return hook.on("on_epoch_end");
}

// The factor after each epoch. The hook is saved and restored every time, so each test also covers a resume.
Numbers plateau_factors(Options options, const Numbers& scores) {
  options.insert({{"monitor", "knn/top1"}, {"mode", "max"}});
  Stock hook("plateau", options);
  Numbers all;
  for (const double score : scores) {
    hook.fire("on_start");
    end_epoch(hook, std::ssize(all) + 1, score);
    all.push_back(hook.factor("lr"));
    hook.restart();
  }
  return all;
}

TEST(Plateau, TellsItsModeFromTheMetricsNameOrRefusesToGuess) {
  EXPECT_THAT(plateau_factors({{"mode", "auto"}, {"patience", "0"}}, {0.1, 0.2, 0.1}), ElementsAre(1, 1, 0.5));
  EXPECT_THAT(plateau_factors({{"mode", "auto"}, {"patience", "0"}}, {0.3, 0.2}), ElementsAre(1, 0.5));
  EXPECT_THAT([] { Stock("plateau", {{"monitor", "grad_norm"}}).fire("on_start"); },
              testing::ThrowsMessage<sslrun::Error>(testing::HasSubstr("set it to min or max")));
}

TEST(LrSchedule, WarmsUpAndReachesItsEndAtTheLastUpdate) {
  EXPECT_THAT(factors("lr_schedule", {{"warmup", "0.3"}, {"end_factor", "0.2"}}, 6),
              Pointwise(DoubleNear(1e-12), {0.5, 1.0, 1.0, 0.8, 0.4, 0.2}));
  EXPECT_THAT(factors("lr_schedule", {{"warmup", "0"}, {"decay", "linear"}}, 5), ElementsAre(1, 0.75, 0.5, 0.25, 0));
  EXPECT_THAT(factors("lr_schedule", {{"warmup", "0.5"}, {"decay", "constant"}}, 4), ElementsAre(0.5, 1, 1, 1));
}

TEST(LrSchedule, StepsDownAtEachMilestone) {
  EXPECT_THAT(factors("lr_schedule", {{"decay", "step"}, {"gamma", "0.5"}}, 5), ElementsAre(1, 1, 1, 0.5, 0.25));
}

TEST(Schedule, FollowsEachCurveToItsExactEnd) {
  const auto along = [](const char* curve) {
    return factors("schedule", {{"curve", curve}, {"start_factor", "2"}, {"end_factor", "16"}}, 4, "weight_decay");
  };
  EXPECT_THAT(along("cosine"), ElementsAre(2, DoubleNear(5.5, 1e-9), DoubleNear(12.5, 1e-9), 16));
  EXPECT_THAT(along("linear"), ElementsAre(2, DoubleNear(20.0 / 3, 1e-9), DoubleNear(34.0 / 3, 1e-9), 16));
  EXPECT_THAT(along("exponential"), ElementsAre(2, DoubleNear(4, 1e-9), DoubleNear(8, 1e-9), 16));
}

TEST(Schedule, RestsOutsideItsPartOfTheRun) {
  EXPECT_THAT(
      factors("schedule",
              {{"knob", "lr"}, {"curve", "linear"}, {"end_factor", "3"}, {"start_at", "0.25"}, {"end_at", "0.75"}}, 5),
      ElementsAre(1, 1, 2, 3, 3));
  EXPECT_THAT(factors("schedule", {{"knob", "lr"}, {"end_factor", "3"}}, 1), ElementsAre(3));
}

TEST(Schedule, RefusesOptionsThatContradictEachOther) {
  EXPECT_THAT(Stock("schedule", {{"start_at", "0.5"}, {"end_at", "0.5"}}).error_of("on_start"), HasSubstr("start_at"));
  EXPECT_THAT(Stock("schedule", {{"curve", "exponential"}, {"end_factor", "0"}}).error_of("on_start"),
              HasSubstr("exponential"));
  EXPECT_THAT(Stock("schedule").on("on_start"), HasSubstr("nothing changes"));
}

TEST(Plateau, CutsOnceItsPatienceIsUsedUp) {
  EXPECT_THAT(plateau_factors({}, {0.5, 0.5, 0.4, 0.5, 0.4, 0.6, 0.1, 0.1, 0.1}),
              ElementsAre(1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.25));
}

TEST(Plateau, AnOldScoreUsesUpNoPatience) {
  EXPECT_THAT(plateau_factors({{"patience", "1"}}, {kUnwritten, 0.5, kUnwritten, kUnwritten, 0.4, kUnwritten, 0.4}),
              ElementsAre(1, 1, 1, 1, 1, 1, 0.5));
}

TEST(Plateau, NanIsNeverBetterAndNeverTheBest) {
  EXPECT_THAT(plateau_factors({{"patience", "0"}}, {NAN, 0.1, NAN, 0.2}), ElementsAre(0.5, 0.5, 0.25, 0.25));
}

TEST(Plateau, KeepsToItsThresholdCooldownAndFloor) {
  EXPECT_THAT(plateau_factors({{"patience", "0"}, {"min_delta", "0.1"}, {"cooldown", "1"}, {"min_factor", "0.3"}},
                              {0.5, 0.55, 0.55, 0.55, 0.55, 0.55}),
              ElementsAre(1, 0.5, 0.5, 0.3, 0.3, 0.3));
}

TEST(Plateau, JudgesAMetricOfEveryStepByItsMeanOverTheEpoch) {
  Stock hook("plateau", {{"patience", "0"}});
  Numbers after;
  int64_t step = 0;
  // The last values alone would cut after the second epoch, and not after the third.
  for (const Numbers& losses : {Numbers{9, 3}, Numbers{4, NAN, 4}, Numbers{8, 1}}) {
    for (const double loss : losses) {
      hook.go_to(++step);
      hook.set_metric("loss", loss);
      hook.fire("on_step");
      hook.restart();
      hook.fire("on_start");
    }
    hook.fire("on_epoch_end");
    after.push_back(hook.factor("lr"));
  }
  EXPECT_THAT(after, ElementsAre(1, 1, 0.5));
}

TEST(Plateau, RefusesAFactorThatWouldDoNothingOrEndTraining) {
  for (const char* factor : {"0", "1"}) {
    EXPECT_THAT(Stock("plateau", {{"factor", factor}}).error_of("on_start"), HasSubstr("factor"));
  }
}

TEST(EarlyStop, StopsOnlyAfterEnoughMissesInARow) {
  Stock hook("early_stop", {{"monitor", "knn/top1"}, {"mode", "max"}, {"patience", "1"}});
  int64_t epoch = 0;
  for (const double score : {0.5, 0.4, 0.6, 0.6, kUnwritten}) {
    EXPECT_EQ(end_epoch(hook, ++epoch, score), "") << epoch;
    hook.restart();
  }
  EXPECT_THAT(end_epoch(hook, ++epoch, 0.5), HasSubstr("host.stop(\"no score has beaten 0.6"));
}

TEST(EarlyStop, LetsARunThatMadeAllItsStepsFinish) {
  Stock hook("early_stop", {{"monitor", "knn/top1"}, {"patience", "0"}});
  end_epoch(hook, 9, 1);
  EXPECT_EQ(end_epoch(hook, 10, 2), "");
}

TEST(Checkpoint, SavesByStepsByEpochsAndAtTheEnd) {
  Stock hook("checkpoint", {{"every_steps", "15"}, {"every_epochs", "2"}, {"keep", "7"}});
  EXPECT_EQ(hook.on("on_start"), "host.keep_checkpoints(7)\nhost.expect_checkpoints(6)\n");
  std::vector<int64_t> saved;
  for (int64_t step = 1; step <= 43; ++step) {
    hook.go_to(step);
    hook.run().ending = step == 43;
    if (hook.on("on_safe_point") == "host.save(\"\")\n") saved.push_back(step);
  }
  EXPECT_THAT(saved, ElementsAre(15, 20, 30, 40, 43));
}

TEST(Checkpoint, GivesOtherHooksTheFolderOfTheirSnapshot) {
  Stock hook("checkpoint");
  hook.answer("host.save", std::string("/somewhere"));
  EXPECT_EQ(hook.call<std::string>("checkpoint_model", std::string("spike")), "/somewhere");
  EXPECT_EQ(hook.calls(), "host.save(\"spike\")\n");
}

TEST(Checkpoint, SavesAndHoldsOnlyABetterScore) {
  Stock hook("checkpoint", {{"every_epochs", "0"}, {"monitor", "knn/top1"}, {"mode", "max"}});
  std::vector<std::string> calls;
  for (const double score : Numbers{0.5, 0.4, kUnwritten, NAN, 0.6}) {
    end_epoch(hook, std::ssize(calls) + 1, score);
    calls.push_back(hook.on("on_safe_point"));
    EXPECT_EQ(hook.on("on_safe_point"), "");
    hook.restart();
  }
  const std::string held = "host.save(\"\")\nhost.hold_checkpoint(\"best\")\n";
  EXPECT_THAT(calls, ElementsAre(held, "", "", "", held));
}

TEST(Freeze, FreezesForItsRangeAndAgainAfterAResume) {
  Stock hook("freeze", {{"from_step", "2"}, {"until_step", "4"}});
  hook.set_floats("parameters.trunk.weight", {1});
  std::vector<std::string> calls;
  for (int64_t step = 1; step <= 6; ++step) {
    if (step == 4) hook.restart();
    hook.go_to(step);
    calls.push_back(hook.on("on_batch"));
  }
  const auto frozen = HasSubstr(", true)");
  const auto trained = HasSubstr(", false)");
  EXPECT_THAT(calls, ElementsAre(trained, frozen, frozen, frozen, trained, trained));
}

TEST(Freeze, RefusesAnEmptyRange) {
  Stock hook("freeze", {{"from_step", "5"}, {"until_step", "4"}});
  hook.set_floats("parameters.trunk.weight", {1});
  EXPECT_THAT(hook.error_of("on_start"), HasSubstr("until_step"));
}

float average_after_one_update(const Options& options) {
  Stock hook("ema", options);
  hook.set_floats("parameters.weight", {0});
  hook.set_floats("buffers.mean", {0});
  hook.fire("on_start");
  hook.set_floats("parameters.weight", {11});
  hook.run().updates = 1;
  hook.fire("on_update");
  return hook.floats("copies.ema.average.parameters.weight")[0];
}

TEST(Ema, MovesByItsMomentumOrFasterWhileWarmingUp) {
  EXPECT_FLOAT_EQ(average_after_one_update({{"momentum", "0.75"}}), 2.75);
  EXPECT_FLOAT_EQ(average_after_one_update({{"momentum", "0.75"}, {"warmup", "true"}}), 9);
}

TEST(Ema, RefusesToPairDifferentTensorsOfOneShape) {
  Stock hook("ema", {{"source", "parameters.a"}, {"average", "parameters.b"}});
  hook.set_floats("parameters.a", {1});
  hook.set_floats("parameters.b", {1});
  EXPECT_THAT(hook.error_of("on_start"), HasSubstr("same patterns"));
}

}  // namespace
