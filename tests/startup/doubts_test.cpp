// A run or a score that may mean nothing says so, and `check` refuses what training would.
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::HasSubstr;
using testing::Not;

class Doubt : public Workspace {
 protected:
  void expect_warning(const Words& flags, const std::string& text) const {
    const Finished finished = train(flags + Words{"--overwrite"});
    EXPECT_THAT(finished, Exits(0));
    EXPECT_THAT(finished.out, HasSubstr(text));
    EXPECT_THAT(summary()["warnings"].dump(), HasSubstr(text));
  }

  Finished check(const Words& flags) const { return ssl_run(Words{"check", "run.yaml"} + flags); }
};

TEST_F(Doubt, IsNotCastOnASoundRun) {
  EXPECT_THAT(train({"--plugins", "early_stop,plateau"}).err, Not(HasSubstr("warning")));
  EXPECT_EQ(summary()["warnings"], Json::array());
}

TEST_F(Doubt, OfARunThatTrainsNothingIsInItsSummary) {
  expect_warning({"--set", "train.precision=fp16", "--set", "train.loss_scale=1e30"}, "skipped in 8 of 8 steps");
  expect_warning({"--set", "modules={'*': {frozen: true}}"}, "freezes every parameter");
}

TEST_F(Doubt, OfAScoreIsKnownToCheck) {
  const Words unheard = {"--set", "plugins.early_stop.monitor=linear/top1"};
  EXPECT_THAT(check(unheard), Exits(0, "warning: hook 'early_stop' watches linear/top1, which is written only after"));
  EXPECT_THAT(check({"--set", "plugins.plateau.monitor=knn/top1", "--set", "eval.knn.every_epochs=2"}),
              Exits(0, "warning: hook 'plateau' watches knn/top1"));
  EXPECT_THAT(check({"--set", "eval.knn.k=64"}), Exits(0, "warning: eval.knn.k is 64"));
  expect_warning(unheard, "cannot act on it");
}

TEST_F(Doubt, OfWeightsFromARunWithOtherHeadsNamesTheKey) {
  write("vit.yaml", "extends: run.yaml\ntrunk: {name: vit_tiny, depth: 1, width: 12, patch_size: 4, widths: }\n");
  ASSERT_THAT(ssl_run({"vit.yaml", "--out", "out", "--set", "trunk.heads=6"}), Exits(0));
  const Words reuse = {"check", "vit.yaml", "--set", "trunk.weights=out", "--set", "optimizer.lr=1e-4"};
  EXPECT_THAT(ssl_run(reuse), Exits(0, "set trunk.heads to 6"));
  EXPECT_THAT(ssl_run(reuse + Words{"--set", "trunk.heads=6"}).out, Not(HasSubstr("warning")));

  EXPECT_THAT(ssl_run({"check", "vit.yaml", "--out", "out", "--resume", "auto", "--set", "trunk.heads=6", "--set",
                       "train.epochs=3", "--set", "data.image_size=16"}),
              Exits(2, "pos_embed has the shape", "set data.image_size to 12"));
}

TEST_F(Doubt, OfACommandLineNamesItsTrueCause) {
  const Finished unknown = ssl_run({"exprot", "out"});
  EXPECT_THAT(unknown, Exits(2, "'exprot' is neither a command nor a config file", "closest: export"));
  EXPECT_THAT(unknown.err, Not(HasSubstr("commas")));
  EXPECT_THAT(check({"--plugins", test_hook("counter"), "--without", "counter"}),
              Exits(0, "--without counter also drops"));
  ASSERT_THAT(train(), Exits(0));
  EXPECT_THAT(ssl_run({"export", "out", "--to", "trunk.onnx"}),
              Exits(0, "it is a safetensors file, though its name ends in .onnx"));
}

}  // namespace
}  // namespace support
