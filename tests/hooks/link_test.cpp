// What the linker makes of hooks that are sound.
#include "tests/support/workspace.hpp"

namespace support {
namespace {

using testing::Contains;
using testing::ElementsAre;

class Link : public Workspace {
 protected:
  Json hooks(const Words& flags, const Words& variables = {}) const {
    const Finished checked = ssl_run(Words{"check", "run.yaml", "--json"} + flags, variables);
    EXPECT_THAT(checked, Exits(0));
    return Json::parse(checked.out).at("hooks");
  }

  Words order(const Words& flags) const {
    Words names;
    for (const Json& hook : hooks(flags)) names.push_back(hook["instance"]);
    return names;
  }

  void add_plugins(const std::string& yaml) const { write("run.yaml", read("run.yaml") + "plugins:\n" + yaml); }
};

TEST_F(Link, RunsWritersBeforeReadersThenAsWiredThenAsListed) {
  add_plugins("  progress: off\n  plateau: {monitor: counted}\n  mine: {use: " + test_hook("counter") +
              "}\n  grad_clip: {wiring: {before: nan_check}}\n");
  EXPECT_THAT(order({"--without", "metrics"}),
              ElementsAre("grad_clip", "nan_check", "checkpoint", "lr_schedule", "mine", "plateau"));
}

TEST_F(Link, RefusesWiringThatNamesNoLoadedHook) {
  add_plugins(
      "  progress: {wiring: {after: [metric], bind: {nothing: x}}}\n  nan_check: {wiring: {bind: {checkpoint_model: "
      "progress}}}\n");
  EXPECT_THAT(train(),
              Exits(2, "run.yaml:7: plugins.progress.wiring.after names 'metric'", "closest: metrics",
                    "wiring.bind.nothing is not a key", "run.yaml:8: hook 'nan_check'", "bound to 'progress'"));
}

TEST_F(Link, LetsBindChooseAmongProviders) {
  const Words flags = {
      "--plugins", test_hook("second_provider") + "," + test_hook("script"),
      "--set",     "plugins.nan_check.wiring.bind.checkpoint_model=checkpoint",
      "--set",     "plugins.script={cues: [on_step 1 save], wiring: {bind: {checkpoint_model: second_provider}}}"};
  EXPECT_THAT(train(flags), Exits(0));
  EXPECT_THAT(read("out/events.txt"), testing::HasSubstr("saved in elsewhere"));
}

TEST_F(Link, PutsAUsersHookInThePlaceOfTheDefaultOfThatName) {
  add_plugins("  lr_schedule: {use: " + test_hook("counter") + "}\n");
  EXPECT_EQ(hooks({}).size(), 5);
  EXPECT_EQ(hooks({})[2]["name"], "counter");
}

TEST_F(Link, FindsHooksByNameOnThePluginPath) {
  write("mine/libtally.so", read(test_hook("counter")));
  EXPECT_EQ(hooks({"--plugins", "tally"}, {"SSLRUN_PLUGIN_PATH=absent:mine"})[3]["path"],
            path("mine/libtally.so").string());
}

TEST_F(Link, GivesEachInstanceItsOwnOptionsAndState) {
  add_plugins("  a: {use: " + test_hook("counter") + ", metric: a}\n  b: {use: " + test_hook("counter") +
              ", metric: b, every: 2}\n");
  EXPECT_THAT(train(), Exits(0));
  EXPECT_EQ(column("a").back(), 8);
  EXPECT_EQ(column("b").back(), 4);
}

TEST_F(Link, PassesOverManifestFieldsThatItDoesNotKnow) {
  EXPECT_THAT(train({"--plugins", test_hook("unknown_fields")}), Exits(0));
  EXPECT_TRUE(summary()["hooks"].contains("unknown_fields"));
}

TEST_F(Link, TakesAHundredHooksAndRefusesMoreThanItsLimit) {
  const auto instances = [](int from, int to) {
    std::string yaml;
    for (int i = from; i < to; ++i)
      yaml += "  h" + std::to_string(i) + ": {use: " + test_hook("unknown_fields") + "}\n";
    return yaml;
  };
  add_plugins(instances(0, 100));
  EXPECT_THAT(order({}), testing::AllOf(testing::SizeIs(105), Contains("h99")));
  write("run.yaml", read("run.yaml") + instances(100, 600));
  EXPECT_THAT(train(), Exits(2, "605 hooks, past the limit of 512"));
}

TEST_F(Link, RefusesToDropWhatIsNotThere) {
  add_plugins("  progres: off\n");
  EXPECT_THAT(train({"--without", "metrcs"}), Exits(2, "closest: progress", "closest: metrics", "2 problems"));
}

TEST_F(Link, RefusesChangedInputsWhereAccumulationWouldNotSeeThem) {
  EXPECT_THAT(train({"--plugins", test_hook("script"), "--set", "plugins.script.inputs=inputs.*", "--set",
                     "train.accumulate=2"}),
              Exits(2, "set train.accumulate to 1"));
}

TEST_F(Link, HandsOverASecretAndWritesItNowhere) {
  const Finished finished = train({"--plugins", test_hook("script"), "--set", "plugins.script.token=hunter2", "--set",
                                   "plugins.script.cues=on_start 0 token"});
  EXPECT_THAT(finished, Exits(0));
  EXPECT_THAT(read("out/events.txt"), testing::HasSubstr("the token has 7 letters"));
  EXPECT_EQ((finished.out + finished.err).find("hunter2"), std::string::npos);
  EXPECT_EQ(run({"grep", "-r", "hunter2", "out"}, path()).status, 1);
}

}  // namespace
}  // namespace support
