// The stock hooks in real runs of ssl-run.
#include <cmath>

#include "core/store/checkpoint.hpp"
#include "tests/plugins/events.hpp"
#include "tests/support/build.hpp"
#include "tests/support/cues.hpp"

namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using core::Names;
using support::Exits;
using testing::DoubleNear;
using testing::ElementsAre;
using Numbers = std::vector<double>;
using Tensors = std::map<std::string, std::string>;

class StockRun : public support::Workspace {
 protected:
  // Two steps per epoch, and no evaluation. `plugins` is the indented lines of that section.
  support::Finished train_with(const std::string& out, const std::string& plugins, const Names& sets,
                               Names arguments = {}) const {
    write("stock.yaml",
          "extends: run.yaml\ntrain: {batch_size: 32}\neval: {knn: off, linear: off}\nplugins:\n" + plugins);
    arguments.insert(arguments.begin(), {"stock.yaml", "--out", out});
    for (const std::string& set : sets) arguments.insert(arguments.end(), {"--set", set});
    return ssl_run(arguments);
  }

  core::Checkpoint saved(const std::string& out, const std::string& name) const {
    return core::read_checkpoint(path(out) / "checkpoints" / name);
  }

  // The bytes of a checkpoint's tensors, by the rest of their names after `prefix`.
  Tensors tensors(const std::string& out, const std::string& name, const std::string& prefix) const {
    Tensors found;
    const core::Checkpoint checkpoint = saved(out, name);
    for (const auto& [key, view] : checkpoint.content.tensors) {
      if (key.starts_with(prefix)) found[key.substr(prefix.size())].assign(static_cast<char*>(view.data), view.bytes());
    }
    EXPECT_FALSE(found.empty()) << prefix;
    return found;
  }
};

std::vector<float> floats_of(const Tensors& tensors) {
  std::string bytes;
  for (const auto& tensor : tensors) bytes += tensor.second;
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

const std::string kScripted = "  scripted:\n    use: " + support::test_hook("scores_and_faults") + "\n";
const std::string kPlateau = kScripted + R"(    scores: [0.5, 0.5, 0.4, 0.5, 0.6, 0.1, 0.1, 0.1, 0.1]
  plateau: {monitor: score, mode: max, patience: 2}
)";
const std::string kEveryStep = "  checkpoint: {every_steps: 1, keep: 0}\n";

class EachPrecision : public StockRun, public testing::WithParamInterface<std::string> {};

TEST_P(EachPrecision, PlateauCutsAtTheSameEpochsAloneAndOnTopOfWarmUpAndCosine) {
  const Names sets = {"train.precision=" + GetParam(), "train.loss_scale=1", "train.epochs=9", "optimizer.lr=0.001"};
  ASSERT_THAT(train_with("alone", kPlateau + "  lr_schedule: off\n", sets), Exits(0));
  ASSERT_THAT(train_with("both", kPlateau + "  lr_schedule: {warmup: 0.22, end_factor: 0.5}\n", sets), Exits(0));
  Numbers cut;
  Numbers scheduled;
  for (int update = 0; update < 18; ++update) {
    cut.push_back(update < 8 ? 0.001 : update < 16 ? 0.0005 : 0.00025);
    scheduled.push_back(cut.back() * (update < 4 ? (update + 1) / 4.0 : 0.75 + std::cos(M_PI * (update - 4) / 13) / 4));
  }
  EXPECT_EQ(column("lr", "alone"), cut);
  EXPECT_THAT(column("lr", "both"), testing::Pointwise(DoubleNear(1e-15), scheduled));
}

INSTANTIATE_TEST_SUITE_P(StockRun, EachPrecision, testing::Values("fp32", "bf16", "fp16"),
                         [](const auto& test) { return test.param; });

TEST_F(StockRun, EveryScheduleEndsAtTheLastUpdateOfAnAccumulatedRun) {
  for (const auto& [decay, curve] : {std::pair{"cosine", "linear"}, {"linear", "cosine"}, {"step", "exponential"}}) {
    const std::string plugins = "  lr_schedule: {warmup: 0.3, end_factor: 0.25, gamma: 0.5, decay: "s + decay +
                                "}\n  schedule: {end_factor: 10, curve: " + curve + "}\n";
    // An epoch has room for 10 parts, which accumulation by 3 does not divide.
    ASSERT_THAT(train_with(decay, plugins,
                           {"train.batch_size=18", "train.accumulate=3", "train.epochs=4", "optimizer.lr=0.01"}),
                Exits(0));
    EXPECT_DOUBLE_EQ(column("lr", decay).back(), 0.0025) << decay;
    EXPECT_EQ(saved(decay, "last").record.factors.at("weight_decay").at("schedule.knob"), 10) << curve;
    EXPECT_LT(saved(decay, "step-9").record.factors.at("weight_decay").at("schedule.knob"), 10) << curve;
  }
}

TEST_F(StockRun, ASlowAverageUnderBf16EqualsARecomputationInFp32) {
  ASSERT_THAT(train_with("run", kEveryStep + "  ema: {momentum: 0.9999}\n",
                         {"train.precision=bf16", "train.epochs=3", "optimizer.lr=0.1"}),
              Exits(0));
  const std::vector<float> first = floats_of(tensors("run", "step-1", "copies.ema.average.parameters."));
  std::vector<float> expected = first;
  for (int step = 2; step <= 6; ++step) {
    const std::vector<float> weights = floats_of(tensors("run", "step-" + std::to_string(step), "parameters."));
    for (size_t i = 0; i < weights.size(); ++i)
      expected[i] += static_cast<float>(1 - 0.9999) * (weights[i] - expected[i]);
  }
  const std::vector<float> average = floats_of(tensors("run", "step-6", "copies.ema.average.parameters."));
  ASSERT_EQ(average.size(), expected.size());
  float moved = 0;
  for (size_t i = 0; i < average.size(); ++i) {
    ASSERT_NEAR(average[i], expected[i], 1e-10 + 5e-7 * std::abs(expected[i])) << i;
    moved = std::max(moved, std::abs(average[i] - first[i]));
  }
  EXPECT_GT(moved, 1e-5);
}

TEST_F(StockRun, AnFp16OverflowMovesNothingAndIsNoFailure) {
  const std::string plugins =
      kEveryStep + "  ema: {momentum: 0.5}\n  schedule: {end_factor: 9}\n  grad_clip:\n  rollback:\n";
  ASSERT_THAT(train_with("run", plugins, {"train.precision=fp16", "train.loss_scale=1e30"}), Exits(0));
  EXPECT_EQ(saved("run", "step-4").record.position.updates, 0);
  EXPECT_EQ(saved("run", "step-4").record.factors, saved("run", "step-1").record.factors);
  EXPECT_TRUE(tensors("run", "step-4", "copies.") == tensors("run", "step-1", "copies."));
  EXPECT_TRUE(tensors("run", "step-4", "parameters.") == tensors("run", "step-1", "parameters."));
  EXPECT_THAT(column("grad_norm", "run"), testing::IsEmpty());
  EXPECT_THAT(column("rollbacks", "run"), testing::IsEmpty());
}

TEST_F(StockRun, AWorseScoreAfterAResumeKeepsTheBestCheckpoint) {
  const std::string plugins = kScripted + R"(    scores: [0.1, 0.9, 0.2, 0.8, 0.3]
    term_steps: [7]
  checkpoint: {monitor: score, mode: max, keep: 1, every_steps: 1}
)";
  ASSERT_THAT(train_with("run", plugins, {"train.epochs=5"}), Exits(75));
  ASSERT_THAT(train_with("run", plugins, {"train.epochs=5"}), Exits(0));
  EXPECT_EQ(saved("run", "best").record.position.step, 4);
  EXPECT_EQ(saved("run", "last").record.position.step, 10);
  EXPECT_EQ(core::list_checkpoints(path("run/checkpoints")).size(), 2);
}

TEST_F(StockRun, AResumeBeforeAndAfterAPlateauCutIsTheUnbrokenRun) {
  ASSERT_THAT(train_with("whole", kPlateau, {"train.epochs=9"}), Exits(0));
  for (const int status : {75, 75, 75, 0}) {
    ASSERT_THAT(train_with("broken", kPlateau, {"train.epochs=9", "plugins.scripted.term_steps=[8, 9, 13]"}),
                Exits(status));
  }
  EXPECT_EQ(fingerprint("broken"), fingerprint("whole"));
}

TEST_F(StockRun, EarlyStopEndsTheRunOnPurpose) {
  const std::string plugins =
      kScripted + "    scores: [2, 1, 1, 1, 0]\n  early_stop: {monitor: score, mode: min, patience: 1}\n";
  ASSERT_THAT(train_with("run", plugins, {"train.epochs=5"}), Exits(0));
  EXPECT_EQ(saved("run", "last").record.position.step, 8);
  EXPECT_EQ(summary("run").at("status"), "stopped");
}

TEST_F(StockRun, RollbackReturnsToTheRememberedWeightsAndTrainsOn) {
  const std::string plugins = kScripted + "    nan_steps: [5]\n  rollback: {every_steps: 3}\n" + kEveryStep;
  ASSERT_THAT(train_with("run", plugins, {"train.epochs=4"}), Exits(0));
  // Step 3 proved the weights that step 2 had made.
  EXPECT_TRUE(tensors("run", "step-5", "parameters.") == tensors("run", "step-2", "parameters."));
  EXPECT_TRUE(tensors("run", "step-5", "optimizer.") == tensors("run", "step-2", "optimizer."));
  EXPECT_FALSE(tensors("run", "step-8", "parameters.") == tensors("run", "step-5", "parameters."));
  EXPECT_THAT(column("rollbacks", "run"), ElementsAre(1));
  EXPECT_TRUE(std::isfinite(column("loss", "run").back()));
  EXPECT_FALSE(exists("run/diagnostics"));
}

TEST_F(StockRun, RollbackGivesUpAndLeavesDiagnostics) {
  ASSERT_THAT(
      train_with("run", kScripted + "    nan_steps: [2, 3, 5]\n  rollback: {max_rollbacks: 2}\n", {"train.epochs=4"}),
      Exits(1, "at step 5, and max_rollbacks (2) is used up"));
  EXPECT_TRUE(exists("run/diagnostics/step-5-non-finite/inputs.safetensors"));
}

TEST_F(StockRun, TimeLimitInterruptsAndTheSameCommandGoesOn) {
  ASSERT_THAT(train_with("whole", "", {}), Exits(0));
  // The limit has always passed, so each process makes the least progress that it can.
  int attempts = 1;
  for (;; ++attempts) {
    const support::Finished attempt = train_with("broken", "  time_limit: {limit: 0.001s}\n", {});
    if (attempt.status == 0) break;
    ASSERT_THAT(attempt, Exits(75, "time limit"));
    ASSERT_LT(attempts, 8);
  }
  EXPECT_GE(attempts, 4);
  EXPECT_EQ(fingerprint("broken"), fingerprint("whole"));
}

TEST_F(StockRun, FreezeHoldsOnlyItsParametersUntilItsStepAlsoOverAResume) {
  const std::string plugins = kScripted + "    term_steps: [2]\n" + kEveryStep +
                              "  freeze: {parameters: parameters.trunk.layer1.*, until_step: 3}\n";
  for (const int status : {75, 0}) ASSERT_THAT(train_with("run", plugins, {"train.epochs=3"}), Exits(status));
  const auto moved_by = [&](const char* step, const std::string& module) {
    return tensors("run", step, "parameters." + module) != tensors("run", "step-1", "parameters." + module);
  };
  EXPECT_FALSE(moved_by("step-3", "trunk.layer1."));
  EXPECT_TRUE(moved_by("step-3", "trunk.layer2."));
  EXPECT_TRUE(moved_by("step-4", "trunk.layer1."));
}

TEST_F(StockRun, GradClipBoundsTheLengthOfAPlainUpdate) {
  ASSERT_THAT(train_with("run", kEveryStep + "  lr_schedule: off\n  grad_clip: {max_norm: 0.01}\n",
                         {"optimizer={name: sgd, lr: 1, momentum: 0, weight_decay: 0}", "train.accumulate=2"}),
              Exits(0));
  const std::vector<float> before = floats_of(tensors("run", "step-1", "parameters."));
  const std::vector<float> after = floats_of(tensors("run", "step-2", "parameters."));
  double squares = 0;
  for (size_t i = 0; i < before.size(); ++i) squares += std::pow(after[i] - before[i], 2);
  EXPECT_NEAR(std::sqrt(squares), 0.01, 1e-5);
  EXPECT_GT(column("grad_norm", "run").at(1), 0.02);
}

TEST_F(StockRun, WrongOptionsAreRefusedBeforeTheFirstStep) {
  int number = 0;
  for (const std::string plugin : {"time_limit: {limit: soon}", "ema: {source: parameters.trunk.*}",
                                   "freeze: {parameters: buffers.*, from_step: 99}",
                                   "collapse_check: {features: outputs.*}", "report: {views: samples.index}"}) {
    EXPECT_THAT(train_with(std::to_string(++number), "  " + plugin + "\n", {}),
                Exits(2, "hook '" + plugin.substr(0, plugin.find(':'))));
  }
}

TEST_F(StockRun, EveryStockHookPassesValidate) {
  ASSERT_GE(support::native_stock_hooks().size(), 23);
  for (const std::string& name : support::native_stock_hooks()) {
    Names command = {"validate", support::build_path("lib/sslrun/plugins/" + name + ".so")};
    if (name == "notify") command.insert(command.end(), {"--set", "plugins.notify.url=http://localhost/"});
    if (name == "upload") command.insert(command.end(), {"--set", "plugins.upload.to=s3://never-asked/run"});
    EXPECT_THAT(ssl_run(command), Exits(0)) << name;
  }
}

TEST_F(StockRun, AllStockHooksTogetherResumeBitForBit) {
  const std::string plugins = kScripted + "    nan_steps: [7]\n";
  const Names all = support::repeatable_stock_hooks();
  Names sets = {"train.epochs=4",
                "train.batch_size=20",
                "plugins.checkpoint={every_steps: 2, monitor: knn/top1, mode: max}",
                "plugins.plateau={patience: 0, min_delta: 9}",
                "plugins.freeze.until_step=3",
                "plugins.schedule.end_factor=5",
                "plugins.rollback.every_steps=4",
                "plugins.collapse_check.every_steps=2",
                "eval.knn={k: 3}"};
  ASSERT_THAT(train_with("whole", plugins, sets, all), Exits(0));
  sets.emplace_back("plugins.scripted={term_steps: [1, 6], kill_steps: [5, 8, 11]}");
  for (const int status : {75, 137, 75, 137, 137, 0})
    ASSERT_THAT(train_with("broken", plugins, sets, all), Exits(status));

  EXPECT_EQ(fingerprint("broken"), fingerprint("whole"));
  EXPECT_EQ(saved("broken", "best").record.position.step, saved("whole", "best").record.position.step);
  for (const auto& [metric, count] : {std::pair{"lr", 12}, {"knn/top1", 4}}) {
    const Scalars scalars = scalars_in(path("broken/tensorboard"), metric);
    EXPECT_EQ(scalars.size(), count);
    EXPECT_EQ(scalars, scalars_in(path("whole/tensorboard"), metric));
  }
}

}  // namespace
