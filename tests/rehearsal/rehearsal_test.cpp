#include <csignal>

#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Rare {
  std::string name;
  std::string options;
  Words says;
};

void PrintTo(const Rare& each, std::ostream* stream) { *stream << each.name; }

const Rare kRare[] = {
    {"CrashOnANan",
     "at: on_step, when: nan, how: crash",
     {"crashed with SIGSEGV in on_step", "situation: a non-finite output"}},
    {"ErrorOnASkip", "at: on_skip", {"failed in on_skip: broken on purpose", "situation: a skipped update"}},
    {"AbortOnAnError", "at: on_error, how: abort", {"crashed with SIGABRT in on_error", "output: my last words"}},
    {"ExitAtTheEnd", "at: on_end, how: exit", {"ended the process with exit(0) in on_end"}},
    {"ErrorAfterASignal", "at: on_end, when: interrupted", {"failed in on_end", "situation: a stop signal"}},
    {"ErrorAfterAStop", "at: on_end, when: stopped", {"failed in on_end", "situation: a vote to stop"}},
    {"ErrorAfterAFailure", "at: on_end, when: failed", {"failed in on_end"}},
    {"ErrorOnAResume", "at: on_start, when: resumed", {"failed in on_start", "situation: a resume"}},
    {"ErrorAtAnEpochsEndBeforeAnyStep",
     "at: on_epoch_end, when: no step yet",
     {"situation: a resume at an epoch's end"}},
    {"RecursionInEvaluation", "at: on_eval, how: recurse", {"crashed with SIGSEGV in on_eval"}},
    {"NoReasonOnACheckpoint",
     "at: on_checkpoint, how: silent",
     {"failed in on_checkpoint: it returned 7 and gave no reason"}},
    {"NanFactor", "at: on_epoch_end, how: bad_factor", {"failed in on_epoch_end: knob: the factor is nan"}},
    {"WriteToAReadOnlySelection",
     "at: on_update, how: read_only",
     {"failed in on_update: host.scale: the selection is not mutable"}},
    {"IgnoredBadArguments",
     "at: on_forward, how: bad_arguments",
     {"called host.log(str) -> none and argument 1 is f64, expected str"}},
    {"UnwantedResult", "at: on_safe_point, how: bad_result", {"its result is str, expected none"}},
    {"CallFromAnotherThread", "at: on_epoch_start, how: thread", {"the host refused the other thread"}},
};

class RarePath : public Workspace, public testing::WithParamInterface<Rare> {};

TEST_P(RarePath, IsFoundByTheRehearsal) {
  EXPECT_THAT(train(misbehave(GetParam().options)),
              exits_with(2, GetParam().says + Words{"hook 'misbehave'", "1 problem;"}));
  EXPECT_FALSE(exists("out"));
}

INSTANTIATE_TEST_SUITE_P(, RarePath, testing::ValuesIn(kRare), testing::PrintToStringParamName());

using Rehearsal = Workspace;

TEST_F(Rehearsal, FindsAHang) {
  EXPECT_THAT(
      train(misbehave("at: on_skip, how: hang") + Words{"--set", "rehearsal.timeout_s=3"}),
      Exits(2, "hook 'misbehave' hung for 3 s in on_skip", "situation: a skipped update", "rehearsal.timeout_s"));
}

TEST_F(Rehearsal, ForcesAnOverflowInFp16) {
  EXPECT_THAT(
      train(misbehave("at: on_skip, when: the fp16 gradients overflowed") + Words{"--set", "train.precision=fp16"}),
      Exits(2, "situation: an fp16 overflow"));
}

TEST_F(Rehearsal, NamesEveryBrokenHookAtOnce) {
  EXPECT_THAT(train(misbehave("at: on_eval, how: crash") +
                    Words{"--plugins", test_hook("thrower") + "," + test_hook("forgets_state")}),
              Exits(2, "'misbehave' crashed", "hook 'thrower' failed in on_skip: vector",
                    "'counter' does not survive save and restore", "3 problems"));
  EXPECT_FALSE(exists("out"));
}

TEST_F(Rehearsal, BlamesTheProviderThatWasCalled) {
  const Words caller = {"--plugins", test_hook("script")};
  EXPECT_THAT(train(caller + misbehave("at: risky, how: crash")),
              Exits(2, "'misbehave' crashed with SIGSEGV in risky, during on_step"));
  EXPECT_THAT(train(caller + misbehave("at: risky")),
              Exits(2, "hook 'script' failed in on_step: hook 'misbehave' failed in risky: broken on purpose"));
}

TEST_F(Rehearsal, ReportsAMetricThatIsNeverWritten) {
  EXPECT_THAT(train({"--plugins", test_hook("never_writes")}),
              Exits(2, "declares the metric mine, and never wrote it"));
}

TEST_F(Rehearsal, LeavesNoFileAndTheSameRunEvenWithStaticState) {
  fs::create_directory(path("tmp"));
  const Words hook = {"--plugins", test_hook("static_count")};
  EXPECT_THAT(run(train_command(hook, "with"), path(), {"TMPDIR=" + path("tmp").string()}),
              Exits(0, "rehearsed 6 hooks"));
  EXPECT_THAT(train(hook + Words{"--no-rehearsal"}, "without"), Exits(0));
  EXPECT_EQ(fingerprint("with"), fingerprint("without"));
  EXPECT_EQ(list("with"), list("without"));
  EXPECT_THAT(list("tmp"), IsEmpty());
}

TEST_F(Rehearsal, LeavesOutAHookThatActsOutsideUnlessItIsLetIn) {
  const Words flags = {"--plugins", test_hook("external"), "--set", "train.max_steps=1"};
  EXPECT_THAT(train(flags), Exits(0, "hook 'counter' is not rehearsed: it acts outside the output folder"));
  EXPECT_EQ(read("uploaded"), "0\n");
  EXPECT_EQ(summary()["hooks"]["counter"]["rehearsed"], false);
  EXPECT_THAT(train(flags + Words{"--set", "plugins.counter.wiring.rehearse=true"}, "again"), Exits(0));
  EXPECT_THAT(read("uploaded"), testing::StartsWith("0\n1\n"));
}

TEST_F(Rehearsal, OnlyWarnsOfAHookThatMayFail) {
  EXPECT_THAT(train(misbehave("at: on_step, wiring: {on_failure: warn}")),
              Exits(0, "warning: in the rehearsal, hook 'misbehave' failed in on_step"));
  EXPECT_EQ(summary()["hooks"]["misbehave"]["failures"], 8);
}

TEST_F(Rehearsal, WarnsOfAVoteToFailInAHealthyRun) {
  EXPECT_THAT(train(misbehave("at: on_epoch_end, how: vote")),
              Exits(1, "warning: in the rehearsal, a hook voted to fail though the loss was finite",
                    "misbehave: my table is missing"));
}

TEST_F(Rehearsal, WarnsOfTensorsThatAreOnlyAskedForTooEarly) {
  EXPECT_THAT(train(misbehave("at: on_loss, how: look, weights: gradients.*")),
              Exits(0, "plugins.misbehave.weights was empty whenever its hook used it", "only from on_backward"));
  EXPECT_THAT(train(misbehave("at: on_backward, how: look, weights: gradients.*"), "right").err,
              testing::Not(testing::HasSubstr("warning")));
}

TEST_F(Rehearsal, EndsOnASignalAndLeavesNothing) {
  fs::create_directory(path("tmp"));
  Process process(train_command(misbehave("at: on_start, how: hang")), path(), {"TMPDIR=" + path("tmp").string()});
  process.wait_until([&] { return !list("tmp").empty(); });
  process.send(SIGTERM);
  EXPECT_THAT(process.wait(), Exits(75, "during start-up"));
  EXPECT_THAT(list("tmp"), IsEmpty());
  EXPECT_FALSE(exists("out"));
}

TEST_F(Rehearsal, WorksOnTheSmallestDataThatFillsABatch) {
  write_images("train", 2);
  write_images("test", 2);
  EXPECT_THAT(train({"--set", "train.batch_size=2"}), Exits(0, "rehearsed"));
}

using RealTraining = Workspace;

TEST_F(RealTraining, NamesAHookThatCrashesWithItsEventAndStep) {
  for (const auto& [how, says] : {std::pair{"crash", "crashed with SIGSEGV"},
                                  {"recurse", "crashed with SIGSEGV"},
                                  {"exit", "ended the process with exit()"}}) {
    const std::string reason = std::string("hook 'misbehave' ") + says + " in on_backward, at step 6";
    EXPECT_THAT(train(misbehave(std::string("at: on_backward, when: real, from_step: 6, how: ") + how), how),
                Exits(1, reason));
    EXPECT_EQ(summary(how)["status"], "failed");
    EXPECT_EQ(summary(how)["reason"], reason);
  }
}

TEST_F(RealTraining, NamesAHookThatFailsAndKeepsTheLastCheckpoint) {
  EXPECT_THAT(train(misbehave("at: on_loss, when: real, from_step: 6")),
              Exits(1, "hook 'misbehave' failed in on_loss: broken on purpose", "at step 6",
                    "last good checkpoint: out/checkpoints/step-5"));
  EXPECT_THAT(list("out/checkpoints"), ElementsAre("last", "step-4", "step-5"));
}

TEST_F(RealTraining, CountsAFailureInOnStartAsARefusal) {
  EXPECT_THAT(train(misbehave("at: on_start, when: real")), Exits(2, "failed in on_start"));
  EXPECT_THAT(train(), Exits(0)) << "a run that never took a step is in nobody's way";
}

using Validate = Workspace;

TEST_F(Validate, PassesASoundHook) {
  EXPECT_THAT(ssl_run({"validate", test_hook("counter")}),
              Exits(0, "ok      life cycle", "ok      two instances", "ok      state round trip",
                    "ok      option edges", "GLIBC_", "passed"));
}

TEST_F(Validate, FindsEachKindOfFault) {
  const auto validate = [&](const char* hook) { return ssl_run({"validate", test_hook(hook)}); };
  EXPECT_THAT(validate("stray_symbol"), Exits(2, "FAILED  exported symbols", "shared_counter"));
  EXPECT_THAT(validate("thrower"), Exits(2, "FAILED  life cycle", "on_skip", "not run option edges"));
  EXPECT_THAT(validate("forgets_state"), Exits(2, "does not survive save and restore"));
  EXPECT_THAT(validate("static_count"), Exits(2, "FAILED  two instances", "static variables"));
  EXPECT_THAT(validate("divides_by_zero"), Exits(2, "FAILED  option edges", "option: every is 0"));
  EXPECT_THAT(validate("unsaved_member"), Exits(0, "warn    state round trip", "a member that should be saved"));
  EXPECT_THAT(validate("needs_nobody"), Exits(2, "requires upload"));
}

TEST_F(Validate, DoesNotRunAHookThatActsOutside) {
  EXPECT_THAT(ssl_run({"validate", test_hook("external")}), Exits(0, "4 checks not run"));
  EXPECT_FALSE(exists("uploaded"));
}

}  // namespace
}  // namespace support
