// What goes wrong on one rank reaches all.
#include <csignal>

#include "core/store/checkpoint.hpp"
#include "tests/ranks/rig.hpp"

namespace {

using namespace support;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Words kQuick = sets({"eval=off", "plugins.checkpoint.every_steps=1"});
const Words kImpatient = sets({"train.timeout_s=4"});

class EachMode : public Ranks, public testing::WithParamInterface<std::string> {
 protected:
  static Words mode() { return kQuick + (GetParam() == "shard" ? sharded(2) : replicated(2)); }
};

INSTANTIATE_TEST_SUITE_P(Ranks, EachMode, testing::Values("replicate", "shard"),
                         [](const auto& each) { return each.param; });

TEST_P(EachMode, VotesOnOneRankBindAllAtTheSameStep) {
  ASSERT_THAT(train(mode() + on_rank("on_loss 2 1 skip, on_forward 5 1 stop")),
              Exits(0, "stopped after 5 steps", "on rank 1"));
  for (const int rank : {0, 1}) {
    EXPECT_THAT(seen(rank, "on_skip"), ElementsAre("2"));
    EXPECT_THAT(seen(rank, "on_update"), ElementsAre("1", "3", "4", "5"));
    EXPECT_THAT(seen(rank, "on_checkpoint").size(), 5);
    EXPECT_THAT(seen(rank, "on_end"), ElementsAre("5 stopped"));
  }
}

TEST_P(EachMode, ANanOnOneRankFailsAllAtTheSameStep) {
  ASSERT_THAT(train(mode() + on_rank("on_batch 3 1 poison") + sets({"plugins.on_rank.inputs=inputs.view0"})),
              Exits(1, "is not finite at step 3"));
  for (const int rank : {0, 1}) EXPECT_THAT(seen(rank, "on_end"), ElementsAre("3 failed"));
  EXPECT_EQ(core::find_checkpoint(path("out")).record.position.step, 2);
  EXPECT_THAT(list("out/diagnostics/step-3-non-finite-rank1"), testing::Contains("inputs.safetensors"));
}

// It comes after the epoch's last pass, so no BatchNorm or sum spreads it.
TEST_P(EachMode, ANanThatOnlyOneRankHoldsIsKnownToAll) {
  const std::string weight = "parameters.trunk.layer2.conv.weight";
  ASSERT_THAT(train(mode() + on_rank("on_step 4 1 poison") + sets({"plugins.on_rank.inputs=" + weight})),
              Exits(1, weight + " is not finite at step 4"));
  for (const int rank : {0, 1}) EXPECT_THAT(seen(rank, "on_end"), ElementsAre("4 failed"));
  const std::string first = GetParam() == "shard" ? "step-4-non-finite-rank0" : "step-4-non-finite";
  EXPECT_THAT(list("out/diagnostics"), ElementsAre(first, "step-4-non-finite-rank1"));
  EXPECT_EQ(core::find_checkpoint(path("out")).record.position.step, 3);
}

TEST_P(EachMode, ASignalToOneRankSavesOnceAndResumesExactly) {
  const Words flags = mode() + sets({"eval={knn: {k: 5}}", "plugins.checkpoint={every_steps: 0, every_epochs: 0}"});
  ASSERT_THAT(train(flags + on_rank(), "whole"), Exits(0));
  ASSERT_THAT(train(flags + on_rank("on_update 4 1 term")), Exits(75, "SIGTERM, on rank 1"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-4"));
  ASSERT_THAT(train(flags + on_rank("on_update 4 1 term")), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("whole"));
}

TEST_P(EachMode, AFullDiskIsAnErrorOnAllRanks) {
  const Words flags = mode() + on_rank("on_step 2 0 term");
  ASSERT_THAT(train(flags), Exits(75));
  EXPECT_THAT(run(Words{"prlimit", "--fsize=8192"} + train_command(flags), path()), Exits(1, "cannot write"));
  for (const int rank : {0, 1}) EXPECT_THAT(seen(rank, "on_error"), ElementsAre(HasSubstr("cannot write")));
  EXPECT_EQ(core::find_checkpoint(path("out")).record.position.step, 2);
}

TEST_F(Ranks, ASignalToTheLauncherReachesAll) {
  for (const int signal : {SIGUSR1, SIGINT}) {
    const std::string out = "out" + std::to_string(signal);
    Process job(train_command(kQuick + replicated(2) + on_rank("on_step -1 -1 slow") + sets({"train.epochs=999"}), out),
                path());
    job.wait_until([&] { return exists(out + "/checkpoints/last"); });
    job.send(signal);
    EXPECT_THAT(job.wait(), Exits(75, "run the same command"));
    EXPECT_EQ(summary(out).at("status"), "interrupted");
  }
}

struct Mishap {
  std::string name;
  std::string cues;
  std::string said;
};

class EachMishap : public Ranks, public testing::WithParamInterface<Mishap> {};

INSTANTIATE_TEST_SUITE_P(
    Ranks, EachMishap,
    testing::Values(
        Mishap{"killed", "on_step 3 1 kill", "rank 1 does not answer, and was last seen at step"},
        Mishap{"first_killed", "on_step 3 0 kill", "rank 0 does not answer"},
        Mishap{"hung", "on_forward 3 1 hang", "s at step 3, in on_forward of hook 'on_rank'"},
        Mishap{"first_hung", "on_step 3 0 hang", "rank 0 has hung for"},
        Mishap{"stopped", "on_step 3 2 freeze", "rank 2 does not answer"},
        Mishap{"crashed", "on_step 3 1 crash", "crashed with SIGSEGV in on_step, at step 3, on rank 1"},
        Mishap{"failed", "on_loss 3 2 throw", "on rank 2: hook 'on_rank' failed in on_loss"},
        Mishap{"failed_at_the_end", "on_end 8 2 throw", "on_end"},
        Mishap{"calls_alone", "on_step 3 1 norm", "rank 1 at host.norm for hook 'on_rank', in on_step of step 3"},
        Mishap{"scales_alone", "on_backward 3 1 scale", "rank 1 at the end of on_backward of step 3 after host.scale"},
        Mishap{"calls_alone_within_a_pass", "on_batch 3 1 norm", "rank 1 is at step 3, in on_batch of hook 'on_rank'"}),
    [](const auto& each) { return each.param.name; });

TEST_P(EachMishap, EndsTheJobWithItsRankNamedAndNoProcessLeft) {
  // Only a hang needs the timeout. The others would outlast the test's own limit if they waited for it.
  const bool hangs = GetParam().name.ends_with("hung") || GetParam().name == "stopped";
  const Words patience = hangs ? kImpatient : sets({"train.timeout_s=9999"});
  EXPECT_THAT(train(kQuick + patience + replicated(3) + on_rank(GetParam().cues)), Exits(1, GetParam().said));
  EXPECT_THAT(processes(), IsEmpty());
  EXPECT_GE(core::find_checkpoint(path("out")).record.position.step, 1);
  if (GetParam().name != "first_killed") {
    EXPECT_EQ(summary().at("status"), "failed");
  }
}

TEST_F(Ranks, AHooksErrorOnAnyOfThemCostsNoStep) {
  const Words flags = sets({"eval=off"}) + replicated(2);
  ASSERT_THAT(train(flags, "unbroken"), Exits(0));
  for (const std::string rank : {"0", "1"}) {
    EXPECT_THAT(train(flags + on_rank("on_loss 7 " + rank + " throw"), rank), Exits(1, "checkpoints/step-6"));
    EXPECT_THAT(train(flags + Words{"--resume", "auto"}, rank), Exits(0, "resuming after step 6"));
    expect_same_state(rank, "unbroken", 0);
  }
}

TEST_F(Ranks, ASuspendedJobIsNoHungOne) {
  const Words naps = on_rank("on_step 1 -1 nap, on_step 1 -1 nap");
  Process job(train_command(kQuick + replicated(2) + naps + sets({"train.timeout_s=8"})), path());
  job.wait_until([&] { return exists("out/events-1.txt") && !seen(1, "on_step").empty(); });
  const std::vector<int> all = processes();
  for (const int id : all) kill(id, SIGSTOP);
  sleep(9);
  for (const int id : all) kill(id, SIGCONT);
  EXPECT_THAT(job.wait(), Exits(0, "finished"));
}

TEST_F(Ranks, AStopIsSavedThoughOnlyTheFirstHasAHookThatSaves) {
  const Words flags = {"--without", "checkpoint,nan_check", "--plugins", test_hook("saves_on_first")};
  EXPECT_THAT(train(flags + replicated(2) + on_rank("on_safe_point 2 1 stop")), Exits(0, "stopped after 2 steps"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-2"));
}

TEST_F(Ranks, NoneOutlivesAKilledLauncher) {
  Process job(train_command(kQuick + replicated(2) + on_rank("on_step 2 -1 hang")), path());
  job.wait_until([&] { return exists("out/events-1.txt"); });
  job.send(SIGKILL);
  job.wait();
  while (!processes().empty()) usleep(1000);
  EXPECT_FALSE(exists("out/summary.json"));
}

TEST_F(Ranks, TheRehearsalFindsWhatBreaksOnOneRankAlone) {
  const Words flags = Words{"--ranks", "2"} + sets({"plugins.on_rank.in_rehearsal=true"});
  EXPECT_THAT(train(flags + on_rank("on_skip -1 1 throw")), Exits(2, "failed in on_skip", "on rank 1", "1 problem"));
  EXPECT_THAT(train(flags + on_rank("on_step 2 1 crash")),
              Exits(2, "crashed with SIGSEGV in on_step", "on rank 1", "1 problem"));
  EXPECT_THAT(train(flags + on_rank("on_step 2 1 norm")), Exits(2, "must be called by all"));
  EXPECT_FALSE(exists("out"));
  EXPECT_THAT(processes(), IsEmpty());
}

TEST_F(Ranks, WhatCannotWorkOnThemIsRefusedByCheck) {
  const auto check = [&](const Words& flags) { return ssl_run(Words{"check", "run.yaml"} + flags); };
  const Words has_output = {"--plugins", test_hook("has_output")};
  EXPECT_THAT(check(has_output), Exits(0));
  EXPECT_THAT(check(has_output + replicated(2)),
              Exits(2, "on the first rank alone", "host.norm, which needs all ranks"));
  EXPECT_THAT(check({"--plugins", test_hook("declares_first")}),
              Exits(2, "changes the run through its option weights"));
  EXPECT_THAT(check(replicated(2) + sets({"plugins.a.use=" + test_hook("provides_on_first"),
                                          "plugins.b.use=" + test_hook("calls_first")})),
              Exits(2, "hook 'b' runs on all ranks and calls 'a'"));
  EXPECT_THAT(check(replicated(9) + sets({"train.accumulate=2"})), Exits(2, "8 images", "each of the 9 ranks"));
  EXPECT_THAT(check({"--ranks", "1.5"}), Exits(2, "--ranks is '1.5'"));
  EXPECT_THAT(check(replicated(2)), Exits(0, "2, to replicate", "on the first rank alone"));
}

}  // namespace
