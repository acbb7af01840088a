// Methods, trunks and configs in real runs of ssl-run.
#include "tests/model/built_in_methods.hpp"
#include "tests/model/references.hpp"
#include "tests/model/tiny.hpp"
#include "tests/ranks/rig.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Running : public Workspace {
 protected:
  Running() { write("bare.yaml", "data: {train: train-images-idx3-ubyte}\ntrain: {batch_size: 4, threads: 1}\n"); }

  Finished check(const Words& assignments) const {
    return ssl_run(Words{"check", "bare.yaml", "--json"} + sets(assignments));
  }

  std::string resolved(const Words& assignments) const { return Json::parse(check(assignments).out).at("config"); }
};

class RunningEach : public Running, public testing::WithParamInterface<std::string> {};

TEST_P(RunningEach, ItsNameAloneTrains) {
  EXPECT_THAT(ssl_run({"bare.yaml", "--out", "out", "--no-rehearsal", "--set", "method=" + GetParam(), "--set",
                       "train={max_steps: 1, precision: fp32}"}),
              Exits(0, "with " + GetParam(), "finished after 1 step"));
}

// The loss scale doubles until it overflows. Step 1 lies within the warm-up, step 4 ends an epoch, and the plateau has
// cut the rate before step 9.
TEST_P(RunningEach, ResumesBitForBitWithEveryStockHook) {
  Words flags = repeatable_stock_hooks();
  const bool is_vit = core::needs_vit(GetParam()) || GetParam() == "dino";
  const bool is_large = GetParam() == "barlow_twins" || GetParam() == "vicreg";
  write("run.yaml", "method: " + core::tiny_method(GetParam()) +
                        "\ntrunk: " + (is_vit ? core::kTinyVit : "{widths: [4, 4, 4, 8]}") + R"(
data: {train: test-images-idx3-ubyte, test: test-images-idx3-ubyte}
eval: {knn: {k: 3}, linear: off}
plugins:
  lr_schedule: {warmup: 0.25}
  plateau: {patience: 0, min_delta: 9}
  freeze: {from_step: 2, until_step: 3}
  schedule: {end_factor: 5}
  collapse_check: {every_steps: 2}
train: {epochs: 3, batch_size: 6, threads: 1, precision: fp16, loss_scale_growth_steps: 1, loss_scale: )" +
                        (is_large ? "256}" : "4096}"));
  ASSERT_THAT(train(flags + cues(""), "whole"), Exits(0, "rehearsed"));
  ASSERT_GE(summary("whole")["updates"], 4);
  const std::vector<double> scales = column("loss_scale", "whole");
  const auto overflow = std::ranges::adjacent_find(scales, std::greater());
  ASSERT_NE(overflow, scales.end());

  std::string list;
  const std::set<int64_t> stops = {1, 4, 9, 1 + (overflow - scales.begin())};
  for (int attempt = 0; const int64_t step : stops)
    list += "on_forward " + std::to_string(step) + " term " + std::to_string(++attempt) + ",";
  flags = flags + cues(list) + Words{"--no-rehearsal"};
  for (size_t stop = 0; stop < stops.size(); ++stop) ASSERT_THAT(train(flags), Exits(75));
  ASSERT_THAT(train(flags), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
}

INSTANTIATE_TEST_SUITE_P(Methods, RunningEach, core::every_method(), core::named_by_value);

using Scripts = Ranks;

TEST_F(Scripts, TiedAndUnusedParametersTrainAlikeOnOneRankAndShardedOverThree) {
  write("tied.pt", core::reference_text("scripts/tied"));
  const Words flags =
      sets({"trunk=torchscript", "trunk.file=tied.pt", "method.batch_norm=false", "train.max_steps=2", "eval=off"});
  ASSERT_THAT(train(flags, "one"), Exits(0));
  ASSERT_THAT(train(flags + sharded(3), "three"), Exits(0));
  expect_same_state("three", "one");
  EXPECT_EQ(tensor("one", "parameters.trunk.first.weight").size(), 25);
  EXPECT_THROW(tensor("one", "parameters.trunk.second.weight"), std::out_of_range);
}

TEST_F(Scripts, ASelectionThatCanNeverGiveATensorIsRefused) {
  write("tied.pt", core::reference_text("scripts/tied"));
  EXPECT_THAT(
      train(sets({"trunk=torchscript", "trunk.file=tied.pt", "plugins.nan_check.watch=activations.trunk.first"})),
      Exits(2, "can never give a tensor"));
}

// oneDNN crashes on such a layer in channels-last, and most readily with AVX2.
TEST_F(Scripts, ANarrowShortcutTrainsOnGreyImages) {
  write("narrow.pt", core::reference_text("scripts/narrow"));
  const Words flags =
      sets({"trunk=torchscript", "trunk.file=narrow.pt", "data.image_size=64", "train.max_steps=2", "eval=off"});
  EXPECT_THAT(run(Words{"env", "ONEDNN_MAX_CPU_ISA=AVX2"} + train_command(flags), path()), Exits(0, "finished"));
}

TEST_F(Scripts, OneTracedInEvalModeSaysThatItsStatisticsStandStill) {
  write("traced.pt", core::reference_text("scripts/traced_in_eval"));
  write("scripted.pt", core::reference_text("scripts/scripted"));
  const Words flags = sets({"trunk=torchscript", "train.max_steps=1", "eval=off"});
  EXPECT_THAT(train(flags + sets({"trunk.file=traced.pt"})), Exits(0, "statistics do not move", "torch.jit.script"));
  EXPECT_EQ(summary()["warnings"].size(), 1);
  EXPECT_THAT(train(flags + sets({"trunk.file=scripted.pt"}), "sound").err, Not(HasSubstr("warning")));
}

TEST_F(Scripts, OneThatFailsOnALeftoverBatchIsRefused) {
  write("squeezing.pt", core::reference_text("scripts/squeezing"));
  const Words flags = sets({"trunk=torchscript", "trunk.file=squeezing.pt"});
  EXPECT_THAT(train(flags, "even"), Exits(0));
  write_images("test", 17);
  EXPECT_THAT(train(flags),
              Exits(2, "data.test: the trunk fails on the last batch", "which has 1 image", "Dimension out of range"));
  EXPECT_THAT(train(flags + sets({"eval=off"})), Exits(0));
}

TEST_F(Scripts, AnErrorIsOneLineAndItsTracebackAFile) {
  write("squeezing.pt", core::reference_text("scripts/squeezing"));
  const Finished failed = train(sets({"trunk=torchscript", "trunk.file=squeezing.pt"}) + cues("on_batch 3 dazzle") +
                                sets({"plugins.script.inputs=inputs.*"}));
  EXPECT_THAT(failed, Exits(1, "too bright\n", "diagnostics: out/diagnostics/step-3-error.txt", "checkpoints/step-2"));
  EXPECT_THAT(failed.err, Not(HasSubstr("Traceback")));
  EXPECT_THAT(read("out/diagnostics/step-3-error.txt"), HasSubstr("Traceback"));
}

TEST_F(Running, AMethodBringsItsOwnTrunkAndOptimizerUnlessOthersAreNamed) {
  EXPECT_THAT(resolved({"method=mae", "trunk.depth=3", "optimizer.lr=0.5"}),
              AllOf(HasSubstr("vit_tiny"), HasSubstr("depth: 3"), HasSubstr("lr: 0.5"), HasSubstr("0.95")));
  EXPECT_THAT(resolved({"method=mae", "trunk=vit_base", "optimizer=sgd"}),
              AllOf(HasSubstr("width: 768"), HasSubstr("lr: 0.1"), Not(HasSubstr("betas"))));
}

TEST_F(Running, AModelThatCannotWorkIsRefusedAtStartUp) {
  EXPECT_THAT(check({"method=mae", "trunk=resnet18"}), Exits(2, "mae needs a vision transformer", "vit_tiny"));
  EXPECT_THAT(check({"method={name: mae, decoder_heads: 5}", "trunk={width: 100}"}),
              Exits(2, "decoder_heads is 5, expected it to divide", "trunk.heads is 3", "width: 102", "2 problems"));
  EXPECT_THAT(check({"trunk={name: vit_tiny, patch_size: 5}"}), Exits(2, "to divide data.image_size, 12"));
  EXPECT_THAT(check({"method=mae", "trunk.patch_size=12"}), Exits(2, "at least 24 pixels a side, and one has 12"));
  EXPECT_THAT(check({"method={name: byol, views: [[flip]]}"}), Exits(2, "method.views"));
  EXPECT_THAT(check({"trunk=torchscript"}), Exits(2, "trunk.file is missing"));
  EXPECT_THAT(check({"trunk={name: torchscript, file: run.yaml}"}), Exits(2, "is no zip archive", "torch.jit.script"));
}

TEST_F(Running, AKeyOfAnotherMethodIsNamedAsSuchAndCanBeTakenAway) {
  write("bare.yaml", read("bare.yaml") + "method: {temperature: 0.5}\n");
  EXPECT_THAT(check({"method.name=byol"}),
              Exits(2, "bare.yaml:3: method.temperature is not a key of byol, but of simclr, moco, swav, dino"));
  EXPECT_THAT(check({"method.name=byol", "method.temperature="}), Exits(0));
}

TEST_F(Running, EveryShippedConfigPassesCheckOnStandInData) {
  write("colour-images-idx3-ubyte", idx({256, 28, 28, 3}, std::string(size_t{256} * 28 * 28 * 3, 'x')));
  write("colour-labels-idx1-ubyte", idx({256}, std::string(128, '\0') + std::string(128, '\1')));
  // A tiny model stands in for the hub's.
  const std::string cached = "hub/models--facebook--dinov2-small/";
  write(cached + "refs/main", std::string(40, 'a'));
  fs::create_directory(path(cached + "snapshots"));
  fs::copy(SSLRUN_SOURCE_DIR "/tests/model/saved/dinov2", path(cached + "snapshots/" + std::string(40, 'a')));
  const fs::path configs = SSLRUN_SOURCE_DIR "/configs";
  Words checked;
  for (const fs::path& config : fs::recursive_directory_iterator(configs)) {
    // The scientific ones need such data, and tests/data/python trains them.
    if (config.extension() != ".yaml" || config.parent_path().filename() == "scientific") continue;
    const Finished finished = ssl_run({"check", config, "--set", "data.train=colour-images-idx3-ubyte", "--set",
                                       "data.test=colour-images-idx3-ubyte"},
                                      {"HF_HUB_CACHE=hub", "HF_HUB_OFFLINE=1"});
    EXPECT_THAT(finished, Exits(0)) << config;
    if (finished.out.find(" with " + config.stem().string() + " ") != std::string::npos)
      checked.push_back(config.lexically_relative(configs));
  }
  for (const std::string& method : built_in_methods()) {
    for (const std::string folder : {"fashion-mnist/", "cifar10/", "imagenet/"})
      EXPECT_THAT(checked, Contains(folder + method + ".yaml"));
  }
}

}  // namespace
}  // namespace support
