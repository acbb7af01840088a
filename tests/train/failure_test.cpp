// Whatever ends a run while its model is sound costs no trained step.
#include "tests/support/build.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;

class FailingHook : public Workspace, public testing::WithParamInterface<std::pair<std::string, int>> {};

TEST_P(FailingHook, LeavesACheckpointFromWhichTheSameModelIsTrained) {
  const auto& [event, saved] = GetParam();
  const std::string step = "step-" + std::to_string(saved);
  EXPECT_THAT(train(misbehave("when: real, from_step: 7, at: " + event)),
              Exits(1, "broken on purpose", "last good checkpoint: out/checkpoints/" + step));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-4", step));
  EXPECT_THAT(train(misbehave("at: nowhere") + Words{"--resume", "auto"}),
              Exits(0, "was saved after a failure (hook 'misbehave' failed in " + event,
                    "resuming after step " + std::to_string(saved)));
  EXPECT_THAT(train({}, "unbroken"), Exits(0));
  for (const std::string file : {"/checkpoints/last/model.safetensors", "/checkpoints/last/optimizer.safetensors"})
    EXPECT_TRUE(read("out" + file) == read("unbroken" + file)) << file;
}

INSTANTIATE_TEST_SUITE_P(, FailingHook,
                         testing::Values(std::pair{"on_batch", 6}, std::pair{"on_loss", 6}, std::pair{"on_backward", 6},
                                         std::pair{"on_update", 7}, std::pair{"on_step", 7},
                                         std::pair{"on_safe_point", 7}, std::pair{"on_eval", 8}),
                         [](const auto& each) { return each.param.first; });

using Failure = Workspace;

TEST_F(Failure, ThatAHookVotesForSavesNothing) {
  EXPECT_THAT(train(cues("on_step 7 fail")), Exits(1, "on cue"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-4"));
}

TEST_F(Failure, SavesNothingInARunThatWantsNoCheckpoints) {
  EXPECT_THAT(train(misbehave("when: real, from_step: 7, at: on_step") + Words{"--without", "checkpoint,nan_check"}),
              Exits(1, "no checkpoint was saved"));
}

using DiskWithoutLinks = Workspace;

TEST_F(DiskWithoutLinks, KeepsLabelsAsFiles) {
  const auto there = [&](const Words& arguments) {
    return ssl_run(arguments, {"LD_PRELOAD=" + build_path("tests/support/no_symlinks.so")});
  };
  const Words command = Words{"run.yaml", "--out", "out", "--set", "plugins.checkpoint={keep: 1, every_steps: 1}"} +
                        cues("on_safe_point 2 hold, on_step 5 term");
  EXPECT_THAT(there(command), Exits(75));
  EXPECT_EQ(read("out/checkpoints/last"), "step-5\n");
  EXPECT_THAT(there(command), Exits(0, "resuming after step 5"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "mine", "step-2", "step-8"));
  EXPECT_THAT(there({"export", "out/checkpoints/mine", "--to", "a.safetensors"}), Exits(0, "out/checkpoints/step-2"));
  EXPECT_THAT(there({"eval", "out/checkpoints/last"}), Exits(0, "knn/top1"));
  EXPECT_THAT(there({"check", "run.yaml", "--set", "trunk.weights=out/checkpoints/mine"}), Exits(0));
}

}  // namespace
}  // namespace support
