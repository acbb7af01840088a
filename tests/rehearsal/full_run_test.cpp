// The rehearsal meets the real run's batch, and its late steps.
#include <csignal>
#include <thread>

#include "tests/support/cues.hpp"

namespace support {
namespace {

using testing::HasSubstr;
using testing::Not;

Words epochs(int count) { return {"--set", "train.epochs=" + std::to_string(count), "--set", "eval=off"}; }

using LateStep = Workspace;

TEST_F(LateStep, ThatIsARoundNumberIsTried) {
  EXPECT_THAT(train(misbehave("at: on_step, when: round, how: crash") + epochs(300)),
              Exits(2, "'misbehave' crashed with SIGSEGV in on_step", "at step 1000, in epoch 250"));
  EXPECT_FALSE(exists("out"));
}

TEST_F(LateStep, InALateEpochOfALongRunIsTried) {
  EXPECT_THAT(train(misbehave("at: on_epoch_end, when: epoch 90") + epochs(95)), Exits(2, "in epoch 95"));
  EXPECT_THAT(train(misbehave("at: on_epoch_start, from_step: 5000") + epochs(100000)),
              Exits(2, "failed in on_epoch_start", "wiring.rehearse to false"));
}

TEST_F(LateStep, ThatAnOptionNamesIsTried) {
  EXPECT_THAT(train(misbehave("at: on_update, from_step: 77") + epochs(50)), Exits(2, "at step 77, in epoch 20"));
}

TEST_F(LateStep, DoesNotCondemnAHookThatNeedsEveryStep) {
  EXPECT_THAT(train(misbehave("at: on_batch, when: gap") + epochs(5)),
              Exits(0, "hook 'misbehave' breaks if steps are left out"));
}

TEST_F(LateStep, AtWhichAKnobSpoilsTheLossIsRefused) {
  const auto scheduled = [](const std::string& options) {
    return Words{"--set", "plugins.schedule={" + options + "}"};
  };
  EXPECT_THAT(train(scheduled("knob: temperature, end_factor: 0") + epochs(5)),
              Exits(2, "at step 20, schedule.knob takes the knob temperature to 0", "keep its factor above 1e-05"));
  EXPECT_THAT(train(scheduled("knob: temperature, end_factor: 2e-5") + epochs(5)), Exits(0));
  EXPECT_THAT(train(scheduled("knob: teacher_momentum, end_factor: 2") + Words{"--set", "method.name=byol"}, "clamped"),
              Exits(0));
}

using Scratch = Workspace;

TEST_F(Scratch, IsClearedAwayAfterAKill) {
  fs::create_directory(path("tmp"));
  Process run(train_command(misbehave("at: on_step, how: hang")), path(), {"TMPDIR=" + path("tmp").string()});
  run.wait_until([&] { return !list("tmp").empty() && exists("tmp/" + list("tmp")[0] + "/run/1"); });
  run.send(SIGKILL);
  run.wait();
  for (int waits = 0; waits < 1000 && !list("tmp").empty(); ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_THAT(list("tmp"), testing::IsEmpty());
}

using Coverage = Workspace;

TEST_F(Coverage, ListsTheLinesThatNoRehearsalReaches) {
  const Finished found = run({ssl_run_path(), "validate", test_hook("rarely"), "--coverage"}, SSLRUN_SOURCE_DIR);
  EXPECT_THAT(found, Exits(0, "no rehearsal reached these:\n  tests/hooks/files/rarely.c:", "/* never */\npassed"));
  for (const char* reached : {"/* late */", "/* skipped */", "SSLRUN_HOOK"})
    EXPECT_THAT(found.out, Not(HasSubstr(reached)));
  EXPECT_THAT(ssl_run({"validate", test_hook("rarely"), "--coverage"}), Exits(2, "no debugging information", "-g"));
}

class LittleMemory : public Workspace {
 protected:
  Finished train_capped(const Words& arguments) const {
    return run(Words{"prlimit", "--as=" + std::to_string(int64_t{5} << 29)} + train_command(arguments), path());
  }
};

TEST_F(LittleMemory, RefusesABatchAndNamesAnAccumulationThatFits) {
  write_images("train", 512);
  const Words large = {"--set", "train={batch_size: 512, max_steps: 1}",
                       "--set", "data.image_size=64",
                       "--set", "trunk.widths=[64, 4, 4, 4]",
                       "--set", "eval=off"};
  const Finished refused = train_capped(large);
  ASSERT_THAT(refused, Exits(2, "a step on 512 images at once does not fit in memory", "add --set train.accumulate="));
  EXPECT_THAT(refused.err, Not(HasSubstr("frame #")));
  const size_t advice = refused.err.find("train.accumulate=");
  EXPECT_THAT(train_capped(large + Words{"--set", refused.err.substr(advice, refused.err.find(',', advice) - advice)}),
              Exits(0));
}

TEST_F(LittleMemory, RefusesAnEvaluationWhoseFeaturesDoNotFit) {
  write_images("train", 200000, 2);
  const Words wide = {"--set", "trunk.widths=[4, 4, 4, 4096]", "--set", "train.max_steps=1"};
  EXPECT_THAT(train_capped(wide), Exits(2, "the evaluation needs 3.3 GB", "add --set eval=off"));
  EXPECT_THAT(train_capped(wide + Words{"--set", "eval=off"}), Exits(0));
}

}  // namespace
}  // namespace support
