// An interrupted run must be the same run.
#include <csignal>
#include <random>
#include <thread>

#include "core/store/checkpoint.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;

class Resume : public Workspace {
 protected:
  std::string unbroken(const Words& flags) const {
    EXPECT_THAT(train(flags + cues(""), "unbroken"), Exits(0));
    return fingerprint("unbroken");
  }

  int64_t newest_step() const {
    const std::vector<fs::path> all = core::list_checkpoints(path("out/checkpoints"));
    return all.empty() ? 0 : std::stoll(all[0].filename().string().substr(std::string("step-").size()));
  }

  void wait_for_cue(const Process& process, const std::string& out = "out") const {
    process.wait_until([&] { return exists(out + "/events.txt") && read(out + "/events.txt").ends_with("waiting\n"); });
  }
};

struct Recipe {
  std::string name;
  Words flags;
};

void PrintTo(const Recipe& each, std::ostream* stream) { *stream << each.name; }

const Recipe kRecipes[] = {
    {"AdamW", {"--set", "plugins.lr_schedule.warmup=0.4"}},
    {"SgdAccumulated", {"--set", "optimizer.name=sgd", "--set", "train.accumulate=2"}},
    {"LarsBf16", {"--set", "optimizer.name=lars", "--set", "train.precision=bf16"}},
    {"Fp16WithAFallingScale", {"--set", "train={precision: fp16, loss_scale: 1e5, loss_scale_growth_steps: 2}"}},
};

class EveryRecipe : public Resume, public testing::WithParamInterface<Recipe> {};

TEST_P(EveryRecipe, ResumesBitForBitFromEveryStepWithAnyWorkers) {
  const Words flags = GetParam().flags + Words{"--no-rehearsal"};
  const std::string expected = unbroken(flags);
  std::string list;
  for (int step = 1; step <= 7; ++step)
    list += "on_forward " + std::to_string(step) + " term " + std::to_string(step) + ",";
  for (int step = 1; step <= 8; ++step) {
    const Finished finished = train(flags + cues(list) + Words{"--set", "data.workers=" + std::to_string(step % 4)});
    ASSERT_THAT(finished, Exits(step < 8 ? 75 : 0));
    EXPECT_EQ(summary()["steps"], step);
    EXPECT_EQ(summary()["status"], step < 8 ? "interrupted" : "finished");
  }
  EXPECT_EQ(fingerprint(), expected);
  EXPECT_EQ(summary()["attempt"], 8);
  EXPECT_EQ(summary()["history"][0]["loss"], summary("unbroken")["history"][0]["loss"]);
  if (GetParam().name.starts_with("Fp16")) {
    EXPECT_THAT(summary()["updates"].get<int>(), testing::AllOf(testing::Gt(0), testing::Lt(8)));
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryRecipe, testing::ValuesIn(kRecipes), testing::PrintToStringParamName());

TEST_F(Resume, FollowsEachSignalWithOneCheckpoint) {
  const std::string expected = unbroken({});
  for (const auto& [signal, name] : {std::pair{SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGUSR1, "SIGUSR1"}}) {
    Process process(train_command(cues("on_loss 2 wait"), name), path());
    wait_for_cue(process, name);
    process.send(signal);
    write(std::string(name) + "/go", "");
    EXPECT_THAT(process.wait(), Exits(75, "interrupted after step 2", name));
    EXPECT_THAT(list(std::string(name) + "/checkpoints"), ElementsAre("last", "step-2"));
    EXPECT_THAT(train(cues("on_loss 2 wait"), name), Exits(0, "resuming after step 2"));
    EXPECT_EQ(fingerprint(name), expected);
  }
}

TEST_F(Resume, IsExactAfterASignalWhileEvaluatingOrSaving) {
  const std::string expected = unbroken({});
  for (const char* cue : {"on_step 4 term", "on_eval 4 term", "on_safe_point 4 term", "on_step 8 term"}) {
    EXPECT_THAT(train(cues(cue), cue), Exits(75));
    EXPECT_THAT(train(cues(cue), cue), Exits(0));
    EXPECT_EQ(fingerprint(cue), expected) << cue;
    const std::string events = read(std::string(cue) + "/events.txt");
    for (const char* once : {"on_epoch_start 0", "on_eval 4", "on_epoch_end 4", "on_epoch_start 4", "on_eval 8"}) {
      EXPECT_NE(events.find(once), std::string::npos) << cue;
      EXPECT_EQ(events.find(once), events.rfind(once)) << cue;
    }
  }
}

TEST_F(Resume, KeepsFrozenWhatAHookFrozeOnce) {
  EXPECT_THAT(train(cues("on_step 1 freeze"), "unbroken"), Exits(0));
  EXPECT_THAT(train(cues("on_step 1 freeze, on_step 2 term")), Exits(75));
  EXPECT_THAT(train(cues("on_step 1 freeze, on_step 2 term")), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("unbroken"));
  const std::string weight = "parameters.trunk.layer1.conv.weight";
  EXPECT_EQ(tensor("out", weight), tensor("out/checkpoints/step-2", weight));
}

TEST_F(Resume, SavesOnASignalEvenWithoutTheCheckpointHook) {
  const Words flags = cues("on_step 2 term") + Words{"--without", "checkpoint,nan_check"};
  EXPECT_THAT(train(flags), Exits(75));
  EXPECT_THAT(train(flags), Exits(0, "resuming after step 2"));
}

TEST_F(Resume, QuitsAtOnceOnASecondInterrupt) {
  Process process(train_command(cues("on_loss 2 wait")), path());
  wait_for_cue(process);
  process.send(SIGINT);
  process.wait_until([&] { return process.err().find("interrupt again") != std::string::npos; });
  process.send(SIGINT);
  EXPECT_EQ(process.wait().status, 130);
}

TEST_F(Resume, KeepsASecondRunOutUntilTheFirstIsDead) {
  const Words flags = cues("on_step 6 wait");
  Process process(train_command(flags), path());
  wait_for_cue(process);
  EXPECT_THAT(train(flags), Exits(2, "in use by a run that is still going"));
  EXPECT_THAT(train({"--overwrite"}), Exits(2, "in use"));
  process.wait_until([&] { return exists("out/checkpoints/last"); });
  process.send(SIGKILL);
  process.wait();
  EXPECT_THAT(train(flags), Exits(0, "resuming after step 4"));
  EXPECT_EQ(fingerprint(), unbroken({}));
}

TEST_F(Resume, KeepsEarlierCheckpointsWholeWhenTheDiskFills) {
  const Words flags = cues("on_step 5 term");
  EXPECT_THAT(train(flags), Exits(75));
  // No file may grow past 8 kB, which only a checkpoint's do.
  EXPECT_THAT(run(Words{"prlimit", "--fsize=8192"} + train_command(flags + Words{"--no-rehearsal"}), path()),
              Exits(1, "cannot write out/checkpoints/.step-8", "File too large",
                    "last good checkpoint: out/checkpoints/step-5"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-4", "step-5"));
  EXPECT_THAT(train(flags), Exits(0, "resuming after step 5"));
  EXPECT_EQ(fingerprint(), unbroken({}));
}

TEST_F(Resume, ADiskWithoutRoomForCheckpointsIsNamedAtStartUp) {
  fs::create_directory(path("disk"));
  const auto on_disk_of = [&](const std::string& size, const Words& command) {
    const std::string script = "mount -t tmpfs -o size=" + size + " none disk && exec \"$@\"";
    return run(Words{"unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"} + command, path());
  };
  if (on_disk_of("1m", {"true"}).status != 0) GTEST_SKIP() << "a small disk takes a mount namespace";
  const Words large = train_command({"--no-rehearsal", "--set", "method.hidden_size=4096"}, "disk/out");
  EXPECT_THAT(on_disk_of("1m", large), Exits(2, "has 1.0 MB free, expected at least 1.3 MB for a checkpoint"));
  EXPECT_THAT(on_disk_of("1m", large + Words{"--without", "checkpoint,nan_check"}), Exits(0));
  EXPECT_THAT(on_disk_of("3m", large), Exits(0, "has room for 2 checkpoints of 1.3 MB; the run keeps 3"));
  const Words longer = large + Words{"--set", "train.epochs=6"};
  EXPECT_THAT(on_disk_of("3m", longer), Exits(2, "the run will need 4 at once", "add --set plugins.checkpoint.keep=1"));
  EXPECT_THAT(on_disk_of("3m", longer + Words{"--set", "plugins.checkpoint.keep=1"}), Exits(0));
  EXPECT_THAT(on_disk_of("6m", longer + Words{"--set", "plugins.checkpoint.keep=0"}), Exits(2, "will need 6 at once"));
  EXPECT_THAT(on_disk_of("3m", longer + cues("on_step 2 stop")), Exits(0, "has room for 2 checkpoints"));
  EXPECT_THAT(on_disk_of("6m", large).err, testing::Not(testing::HasSubstr("warning")));
}

TEST_F(Resume, NeverStartsAfreshInSilenceOverADamagedCheckpoint) {
  const Words flags = cues("on_step 5 term");
  const auto damage = [&](const std::string& file) {
    std::string bytes = read(file);
    bytes[bytes.size() / 2] ^= 1;
    write(file, bytes);
  };
  EXPECT_THAT(train(flags), Exits(75));
  damage("out/checkpoints/step-5/optimizer.safetensors");
  EXPECT_THAT(train(flags + Words{"--resume", "out/checkpoints/step-5"}),
              Exits(2, "step-5 is damaged in optimizer.safetensors"));

  fs::copy(path("out"), path("worse"), fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  damage("worse/checkpoints/step-4/checkpoint.json");
  EXPECT_THAT(train(flags, "worse"),
              Exits(2, "step-5 is damaged", "step-4 is damaged in checkpoint.json", "--overwrite"));

  EXPECT_THAT(train(flags), Exits(0, "warning: checkpoint out/checkpoints/step-5 is damaged", "resuming after step 4"));
  EXPECT_TRUE(exists("out/previous-1/checkpoints/step-5"));
  EXPECT_EQ(fingerprint(), unbroken({}));
}

TEST_F(Resume, DoesNotTrainOnPastAStopThatWasSavedJustBeforeAKill) {
  const Words flags = cues("on_step 3 stop, on_end 3 kill");
  EXPECT_EQ(train(flags).status, 128 + SIGKILL);
  EXPECT_THAT(train(flags), Exits(0, "stopped after 3 steps"));
}

// tools/kill-test runs this with more kills.
TEST_F(Resume, LosesNothingToKillsAtRandomMoments) {
  const char* asked = std::getenv("SSLRUN_KILLS");
  const int kills = asked != nullptr ? std::stoi(asked) : 20;
  const Words flags = {"--no-rehearsal",
                       "--plugins",
                       "ema,plateau,rollback,grad_clip," + test_hook("counter"),
                       "--set",
                       "plugins.checkpoint={every_steps: 1, keep: 2, monitor: knn/top1}",
                       "--set",
                       "train.epochs=" + std::to_string(8 * kills)};
  EXPECT_THAT(train(flags, "unbroken"), Exits(0));

  std::minstd_rand random(kills);
  int64_t saved = 0;
  for (int kill = 0; kill < kills; ++kill) {
    Process process(train_command(flags), path());
    // Some fall while the folder is being claimed, and the rest among steps, evaluations, saves and deletions.
    const std::string before = exists("out/run.json") ? read("out/run.json") : "";
    process.wait_until([&] { return exists("out/run.json") && read("out/run.json") != before; });
    const int64_t target = kill % 5 == 0 ? 0 : saved + 1 + static_cast<int64_t>(random() % 4);
    process.wait_until([&] { return newest_step() >= target; });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
    process.send(SIGKILL);
    const Finished killed = process.wait();
    ASSERT_THAT(killed, Exits(128 + SIGKILL));
    ASSERT_EQ(killed.err.find("damaged"), std::string::npos) << killed;
    ASSERT_GE(newest_step(), std::max(saved, target));
    saved = newest_step();
  }
  EXPECT_THAT(train(flags), Exits(0, "resuming after step " + std::to_string(saved)));
  EXPECT_EQ(fingerprint(), fingerprint("unbroken"));
  EXPECT_EQ(list("out/checkpoints"), list("unbroken/checkpoints"));
  EXPECT_EQ(fs::read_symlink(path("out/checkpoints/best")), fs::read_symlink(path("unbroken/checkpoints/best")));
}

}  // namespace
}  // namespace support
