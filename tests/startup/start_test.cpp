// What becomes of an output folder that is not empty, and of a resume with changes.
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;

using EarlierRun = Workspace;

TEST_F(EarlierRun, IsNeverWrittenOverByAccident) {
  EXPECT_THAT(train(), Exits(0));
  const std::string first = fingerprint();
  EXPECT_THAT(train(), Exits(2, "holds this run already, finished", "--overwrite"));
  EXPECT_THAT(train({"--resume", "never"}), Exits(2, "--overwrite"));
  EXPECT_THAT(train({"--set", "optimizer.lr=0.1"}),
              Exits(2, "another config", "optimizer.lr: 0.005 -> 0.1", "--resume auto"));
  EXPECT_THAT(train({"--resume", "auto"}), Exits(0, "nothing to do"));
  EXPECT_EQ(fingerprint(), first);
  EXPECT_THAT(train({"--overwrite", "--set", "seed=1"}), Exits(0, "set aside in out/previous-1"));
  EXPECT_EQ(fingerprint("out/previous-1"), first);
  EXPECT_NE(fingerprint(), first);
}

TEST_F(EarlierRun, IsSetAsideOnceThoughASchedulerRepeatsTheFlag) {
  EXPECT_THAT(train(), Exits(0));
  const Words flags = cues("on_step 2 term") + Words{"--overwrite"};
  EXPECT_THAT(train(flags), Exits(75));
  EXPECT_THAT(train(flags), Exits(0, "resuming after step 2"));
  EXPECT_FALSE(exists("out/previous-2"));
  EXPECT_THAT(train(flags), Exits(75)) << "once the run has ended, the flag means it again";
  EXPECT_TRUE(exists("out/previous-2/summary.json"));
  write_images("train", 64, 12, 7);
  EXPECT_THAT(train(flags), Exits(75, "set aside in out/previous-3")) << "with other images it is another command";
}

TEST_F(EarlierRun, SparesTheUsersOwnFiles) {
  write("out/slurm-1.out", "mine");
  EXPECT_THAT(train(), Exits(0));
  EXPECT_THAT(train({"--overwrite"}), Exits(0));
  EXPECT_EQ(read("out/slurm-1.out"), "mine");
  write("other/config.yaml", "mine");
  EXPECT_THAT(train({}, "other"), Exits(2, "files that a run would write over: config.yaml"));
  EXPECT_EQ(read("other/config.yaml"), "mine");
}

TEST_F(EarlierRun, SparesFilesThatAHookWouldWriteOver) {
  write("out/report.html", "mine");
  EXPECT_THAT(train({"--plugins", "report"}), Exits(2, "would write over: report.html"));
  EXPECT_THAT(train(cues("on_step 2 term")), Exits(75));
  EXPECT_THAT(train({"--plugins", "report", "--resume", "auto"}), Exits(2, "out/report.html is not this run's"));
  EXPECT_EQ(read("out/report.html"), "mine");
  EXPECT_THAT(train({"--set", "plugins.again.use=metrics"}, "other"),
              Exits(2, "writes metrics.jsonl, which hook 'metrics' already writes"));
}

TEST_F(EarlierRun, IsSetAsideWithoutTheNewRunsOwnInputs) {
  EXPECT_THAT(train(cues("on_step 2 kill"), "."), Exits(128 + 9));
  write_images("new", 64);
  write("new.yaml", "extends: run.yaml\ndata: {train: new-images-idx3-ubyte}\n");
  const Words command = Words{"new.yaml", "--out", ".", "--overwrite"} + cues("on_step 2 term");
  EXPECT_THAT(ssl_run(command), Exits(75));
  EXPECT_THAT(list("previous-1"), ElementsAre("config.yaml", "events.txt", "metrics.jsonl", "run.json"));
  EXPECT_THAT(ssl_run(command), Exits(0));
}

TEST_F(EarlierRun, ThatHasEndedIsNotRelabelledWithChangesThatNeverRan) {
  const Words hook = {"--plugins", "mine.so"};
  write("mine.so", read(test_hook("counter")));
  EXPECT_THAT(train(hook), Exits(0));
  const std::string config = read("out/config.yaml");
  EXPECT_THAT(train(hook + Words{"--resume", "auto", "--set", "optimizer.lr=0.7"}),
              Exits(2, "would never take effect", "0.005 -> 0.7"));
  write("mine.so", read(test_hook("counter_migrating")));
  EXPECT_THAT(train(hook), Exits(2, "hook 'counter' has changed since"));
  write_images("train", 64, 12, 7);
  EXPECT_THAT(train(hook), Exits(2, "holds a run on other images"));
  EXPECT_THAT(train(hook + Words{"--resume", "auto"}), Exits(2, "data.train holds"));
  EXPECT_EQ(read("out/config.yaml"), config);
}

TEST_F(EarlierRun, ThatWasCopiedThroughItsLinksGoesOnAndLosesNoCheckpoint) {
  const Words flags = cues("on_safe_point 4 hold, on_step 6 term, on_start 6 kill 2");
  EXPECT_THAT(train(flags), Exits(75));
  for (const std::string copy : {"whole", "only_last"}) {
    fs::copy(path("out"), path(copy), fs::copy_options::recursive);
    for (const char* step : {"/checkpoints/step-4", "/checkpoints/step-6"}) {
      if (copy == "only_last") fs::remove_all(path(copy + step));
    }
    const Words again = flags + Words{"--resume", copy + "/checkpoints/last"};
    EXPECT_THAT(train(again, copy), Exits(128 + 9));
    EXPECT_THAT(train(again, copy), Exits(0, "resuming after step 6"));
    EXPECT_TRUE(exists(copy + "/checkpoints/mine/model.safetensors"));
  }
  EXPECT_THAT(train(cues("") + Words{"--resume", "auto"}), Exits(0));
  EXPECT_EQ(fingerprint("whole"), fingerprint());
  EXPECT_EQ(fingerprint("only_last"), fingerprint());
}

TEST_F(EarlierRun, HasItsLabelsAsTheyWereAtTheStepGoneBackTo) {
  const Words flags = cues("on_safe_point 2 hold, on_safe_point 7 hold") +
                      Words{"--set", "plugins.checkpoint={every_steps: 1, keep: 0}"};
  EXPECT_THAT(train(flags), Exits(0));
  EXPECT_THAT(train(flags + Words{"--resume", "out/checkpoints/step-5", "--set", "plugins.checkpoint.keep=1"}),
              Exits(0));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "mine", "step-2", "step-8"));
}

TEST_F(EarlierRun, KeepsAStopVoteThoughTheCommandNamesACheckpoint) {
  EXPECT_THAT(train(), Exits(0));
  const Words flags =
      cues("on_step 8 stop, on_step 8 term") + Words{"--resume", "out/checkpoints/step-4", "--set", "train.epochs=4"};
  EXPECT_THAT(train(flags, "branch"), Exits(75));
  EXPECT_THAT(train(flags, "branch"), Exits(0, "stopped after 8 steps"));
}

TEST_F(EarlierRun, CanBeGoneBackIntoOnceAndLosesNothing) {
  EXPECT_THAT(train(cues("on_step 6 term 2")), Exits(0));
  const std::string first = fingerprint();
  const Words back = cues("on_step 6 term 2") + Words{"--resume", "out/checkpoints/step-4"};
  EXPECT_THAT(train(back + Words{"--overwrite"}), Exits(2, "which --overwrite would set aside"));
  EXPECT_THAT(train(back), Exits(75, "resuming after step 4"));
  EXPECT_THAT(list("out/previous-1"), ElementsAre("checkpoints", "metrics.jsonl", "summary.json"));
  EXPECT_THAT(train(back), Exits(0, "resuming after step 6"));
  EXPECT_EQ(fingerprint(), first);
}

TEST_F(EarlierRun, CanBeBranchedIntoAnotherFolder) {
  EXPECT_THAT(train(), Exits(0));
  EXPECT_THAT(train({"--resume", "out/checkpoints/step-4"}, "branch"), Exits(0));
  EXPECT_EQ(read("branch/checkpoints/last/model.safetensors"), read("out/checkpoints/last/model.safetensors"));
  EXPECT_THAT(train({"--resume", "out/checkpoints/step-4"}, "branch"), Exits(2, "a checkpoint of another"));
  EXPECT_THAT(train({"--resume", "nowhere"}, "third"), Exits(2, "nowhere does not exist"));
}

class ChangedResume : public Workspace {
 protected:
  static Words with(const std::string& counter, const Words& more = {}) {
    return cues("on_step 3 term, on_step 5 term 2") + Words{"--set", "plugins.counter.use=" + test_hook(counter)} +
           more;
  }

  void SetUp() override { ASSERT_THAT(train(with("counter")), Exits(75)); }

  const Words auto_ = {"--resume", "auto"};
};

TEST_F(ChangedResume, ShowsAndAppliesAnotherRateLengthAndHookList) {
  const Words changes = {"--set", "optimizer.lr=0.25", "--set",      "train.epochs=3", "--plugins",
                         "ema",   "--without",         "lr_schedule"};
  EXPECT_THAT(train(with("counter", changes)), Exits(2, "optimizer.lr: 0.005 -> 0.25"));
  EXPECT_THAT(train(with("counter", changes + auto_)),
              Exits(75, "changed: optimizer.lr: 0.005 -> 0.25", "changed: train.epochs: 2 -> 3", "changed: plugins.ema",
                    "changed: plugins.lr_schedule"));
  EXPECT_THAT(train(with("counter", changes + auto_)), Exits(0));
  EXPECT_EQ(column("lr").size(), 12);
  EXPECT_EQ(column("lr")[3], 0.25);
}

TEST_F(ChangedResume, RefusesWhatTheCheckpointCannotFollow) {
  EXPECT_THAT(train(with("counter", auto_ + Words{"--set", "method.output_size=4", "--set", "train.batch_size=8",
                                                  "--set", "optimizer.name=sgd"})),
              Exits(2, "method.output_size is 4, and out/checkpoints/step-3 was saved with 8", "train.batch_size is 8",
                    "optimizer.name is sgd"));
  EXPECT_THAT(train(with("counter", auto_ + Words{"--set", "train.max_steps=2"})), Exits(2, "is past them, at step 3"));
  EXPECT_THAT(train(with("counter", auto_ + Words{"--set", "data.channels=3"})),
              Exits(2, "data.channels is 3, and out/checkpoints/step-3 was saved with 1"));
  EXPECT_EQ(summary()["status"], "interrupted");
}

TEST_F(ChangedResume, KnowsDataByItsContent) {
  write("moved/images-idx3.gz", gzipped(read("train-images-idx3-ubyte")));
  write("moved/labels-idx1", read("train-labels-idx1-ubyte"));
  write_images("train", 64, 12, 7);
  EXPECT_THAT(train(with("counter")), Exits(2, "data.train holds 64 images, crc32"));
  EXPECT_THAT(train(with("counter", {"--set", "data.train=moved/images-idx3.gz"})),
              Exits(75, "changed: data.train", "resuming after step 3"));
}

TEST_F(ChangedResume, LetsAHookMigrateItsState) {
  EXPECT_THAT(train(with("counter_migrating", auto_)), Exits(75, "changed: hook 'counter'"));
  EXPECT_EQ(column("counted").back(), 1005);
}

TEST_F(ChangedResume, RefusesStateThatAHookCannotReadUntilItIsResetOnce) {
  EXPECT_THAT(train(with("rejects_state", auto_)), Exits(2, "these bytes mean nothing to me", "--reset-state counter"));
  EXPECT_THAT(train(with("counter_incompatible", auto_)),
              Exits(2, "reads state versions 2 to 2", "has version 1", "--reset-state counter"));
  EXPECT_THAT(train(with("counter", {"--reset-state", "countr"})), Exits(2, "closest: counter"));
  const Words reset = with("counter_incompatible", auto_ + Words{"--reset-state", "counter"});
  EXPECT_THAT(train(reset), Exits(75, "starts without its saved state"));
  EXPECT_THAT(train(reset), Exits(0));
  EXPECT_THAT(column("counted"), ElementsAre(1, 2, 3, 1, 2, 3, 4, 5));
}

TEST_F(ChangedResume, RefusesACheckpointOfANewerFormat) {
  std::string record = read("out/checkpoints/step-3/checkpoint.json");
  write("out/checkpoints/step-3/checkpoint.json", record.replace(record.find("\"format\": 1"), 11, "\"format\": 2"));
  ASSERT_THAT(run({"sh", "-c", "sha256sum *.json *.safetensors > SHA256SUMS"}, path("out/checkpoints/step-3")),
              Exits(0));
  EXPECT_THAT(train(with("counter")), Exits(2, "has format 2, and this ssl-run reads up to 1", "upgrade ssl-run"));
}

}  // namespace
}  // namespace support
