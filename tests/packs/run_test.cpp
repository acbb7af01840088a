// Which bytes a run gets from a pack, with what options, and what it records.
#include "core/base/digest.hpp"
#include "tests/packs/team.hpp"

namespace pack_tests {
namespace {

using support::Json;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

class PackRun : public Team {
 protected:
  // By instance, what `check` says of each hook that is not stock.
  Json planned(const Words& arguments) const {
    const Finished checked = check(arguments + Words{"--json"});
    EXPECT_THAT(checked, Exits(0));
    Json hooks = Json::object();
    for (const Json& hook : Json::parse(checked.out).value("hooks", Json::array())) {
      if (hook["source"] != "stock") hooks[hook["instance"].get<std::string>()] = hook;
    }
    return hooks;
  }

  std::string version_of(const Words& arguments) const {
    return planned(arguments).at("marker").at("pack").at("version");
  }

  // The run is interrupted after step 2 with team@1.0, whose marker writes 1. Then team@1.1 comes, whose writes 2.
  Words interrupt_and_upgrade(const Words& flags = {}) const {
    Words words = Words{"--out", "out", "--plugins", "team", "--set", "plugins.marker.interrupt_at=2"} + flags;
    publish_and_install();
    EXPECT_THAT(brief(words), Exits(75));
    publish_and_install({.version = "1.1", .hooks = {"marker_2", "second"}});
    return words;
  }
};

TEST_F(PackRun, RecordsTheDigestAndSignerOfEachHookAndAConfigThatPinsThem) {
  const std::string digest = publish_and_install();
  ASSERT_THAT(user({"run.yaml", "--out", "out", "--plugins", "team", "--require-signed"}),
              Exits(0, "rehearsed 7 hooks"));
  for (const Json& hooks : {summary()["hooks"], Json::parse(read("out/run.json"))["hooks"]}) {
    const Json& marker = hooks.at("marker");
    EXPECT_EQ(marker["digest"], core::digest_of({read(support::test_hook("marker"))}));
    EXPECT_EQ(marker["pack"], (Json{{"name", "team"}, {"version", "1.0"}, {"digest", digest}}));
    EXPECT_EQ(marker["signer"]["name"], "platform");
    EXPECT_EQ(marker["signer"]["key"], key_.public_key().line());
    EXPECT_EQ(hooks.at("nan_check")["source"], "stock");
    EXPECT_EQ(hooks.at("nan_check")["signer"], nullptr);
  }

  publish_and_install({.version = "1.1", .hooks = {"marker_2"}});
  ASSERT_THAT(user({"out/config.yaml", "--out", "again", "--no-rehearsal"}), Exits(0));
  EXPECT_EQ(read("again/config.yaml"), read("out/config.yaml"));
  EXPECT_EQ(fingerprint("again"), fingerprint("out"));
  EXPECT_THAT(user({"check", "out/config.yaml", "--plugins", "team@1.1", "--without", "second"}), Exits(0, "team@1.1"));

  EXPECT_THAT(user({"pack", "remove", "team@1.0"}), Exits(0));
  publish_and_install({.hooks = {"marker_2", "second"}});
  EXPECT_THAT(user({"check", "out/config.yaml"}), Exits(2, "not the pack whose digest is pinned", digest));
}

TEST_F(PackRun, EachOfSeveralRanksLoadsIt) {
  publish_and_install();
  ASSERT_THAT(brief({"--out", "out", "--plugins", "team", "--ranks", "2"}), Exits(0));
  EXPECT_EQ(summary()["ranks"], 2);
  EXPECT_THAT(column("second"), AllOf(SizeIs(4), Each(7)));
}

TEST_F(PackRun, ABareNameIsTheNewestAndAVersionOrDigestIsThatOne) {
  const std::string digest = publish_and_install({.version = "1.9"});
  for (const char* version : {"1.10", "1.10-rc1", "1.2"}) publish_and_install({.version = version});
  EXPECT_EQ(version_of({"--plugins", "team"}), "1.10");
  EXPECT_EQ(version_of({"--plugins", "team@1.2"}), "1.2");
  EXPECT_EQ(version_of({"--plugins", "team@" + digest}), "1.9");
  EXPECT_EQ(version_of({"--set", "packs=[team@1.9@" + digest + "]"}), "1.9");
  EXPECT_EQ(version_of({"--set", "plugins.marker.use=team@1.10-rc1/marker"}), "1.10-rc1");
  EXPECT_EQ(version_of({"--set", "packs=team@1.2", "--set", "plugins.marker.use=team/marker"}), "1.2");
  EXPECT_EQ(version_of({"--set", "packs=team@1.2", "--plugins", "team@1.9"}), "1.9");
  EXPECT_THAT(check({"--plugins", "team@1.2@" + digest}), Exits(2, "digest is pinned"));
  EXPECT_THAT(check({"--set", "packs=team@1.2@" + digest, "--plugins", "team@1.2"}), Exits(2, "digest is pinned"));
  EXPECT_THAT(check({"--plugins", "team@1.2,team@1.9"}), Exits(2, "one version of each pack"));
  EXPECT_THAT(check({"--plugins", "team@2"}),
              Exits(2, "team@2 is not installed", "team@1.10, team@1.10-rc1, team@1.9"));
}

TEST_F(PackRun, AFolderOrATarNeedsNoInstall) {
  const std::string digest = publish("dist/team");
  ASSERT_THAT(support::run({"tar", "-czf", "team.tgz", "dist/team"}, path()), Exits(0));
  for (const char* pack : {"dist/team", "./dist/team/", "team.tgz"})
    EXPECT_THAT(planned({"--plugins", pack}), SizeIs(2));
  ASSERT_THAT(brief({"--out", "out", "--plugins", "team.tgz/second"}), Exits(0));
  EXPECT_THAT(read("out/config.yaml"), HasSubstr(path("team.tgz").string() + "@" + digest + "/second"));
  EXPECT_FALSE(exists("marker-ran"));
  EXPECT_THAT(user({"check", "out/config.yaml"}), Exits(0, "pack team@1.0, signed by platform"));
}

TEST_F(PackRun, AnOptionComesFromTheManifestThenThePackThenTheConfigThenSet) {
  publish_and_install(
      {.edit = [](packs::Index& index) { index.hooks[0].options.set("scale", core::Node::scalar("10")); }});
  write("run.yaml", read("run.yaml") +
                        "packs: [team]\nplugins:\n  by_config: {use: team/marker, scale: 20, metric: a}\n"
                        "  by_set: {use: team/marker, scale: 20, metric: b}\n");
  ASSERT_THAT(brief({"--out", "out", "--set", "plugins.by_set.scale=30"}), Exits(0));
  const Json last = metrics().back();
  EXPECT_THAT((std::vector<double>{last["second"], last["marker"], last["a"], last["b"]}), ElementsAre(7, 10, 20, 30));
  EXPECT_THAT(user({"inspect", "team/marker"}), Exits(0, "signed by platform", "pack sets scale: 10"));
}

TEST_F(PackRun, OneOfItsHooksCanBeDroppedAndNoneIsReplacedUnnoticed) {
  publish_and_install();
  publish_and_install({.name = "rival", .hooks = {"marker_2"}});
  EXPECT_THAT(planned({"--plugins", "team", "--without", "second"}), SizeIs(1));
  EXPECT_THAT(planned({"--plugins", "team", "--set", "plugins.second=off"}), SizeIs(1));
  EXPECT_THAT(check({"--plugins", "team," + support::test_hook("marker_2")}), Exits(2, "both named 'marker'"));
  EXPECT_THAT(check({"--plugins", "team,rival"}), Exits(2, "both named 'marker'", "use: team/marker"));
  EXPECT_EQ(planned({"--plugins", "team,rival", "--set", "plugins.marker.use=rival/marker"})["marker"]["pack"]["name"],
            "rival");
  write("path/team.so", read(support::test_hook("marker")));
  EXPECT_THAT(user({"check", "run.yaml", "--plugins", "team"}, {"SSLRUN_PLUGIN_PATH=path"}),
              Exits(2, "both a pack and the hook"));
}

TEST_F(PackRun, MistakesInNamingOneAreExplained) {
  publish_and_install();
  EXPECT_THAT(check({"--plugins", "team/markr"}), Exits(2, "no hook named 'markr'", "closest: marker"));
  EXPECT_THAT(check({"--set", "packs=taem", "--set", "plugins.marker.scale=2"}),
              Exits(2, "closest: team", "1 problem"));
  EXPECT_THAT(check({"--plugins", "taem"}), Exits(2, "no hook named 'taem'", "closest: team"));
  EXPECT_THAT(check({"--plugins", "grad_clp"}), Exits(2, "closest: grad_clip"));
  EXPECT_THAT(user({"inspect", "taem"}), Exits(2, "closest: team"));
  EXPECT_THAT(check({"--set", "plugins.team.scale=2"}), Exits(2, "'team' is a pack", "packs: [team]"));
  EXPECT_THAT(check({"--set", "plugins.a.use=team@1.0"}), Exits(2, "a whole pack", "team@1.0/HOOK"));
  EXPECT_THAT(user({"validate", "team"}), Exits(2, "a whole pack", "team/HOOK"));
  EXPECT_THAT(check({"--plugins", "./dist"}), Exits(2, "it has no pack.yaml"));
  EXPECT_THAT(check({"--plugins", "team@v1"}), Exits(2, "malformed version"));
  EXPECT_THAT(check({"--plugins", "team@sha256:12"}), Exits(2, "malformed digest"));
  EXPECT_THAT(check({"--set", "packs={team: 1.0}"}), Exits(2, "packs holds a mapping"));
}

TEST_F(PackRun, RequireSignedRefusesALooseHookEvenUnderAStockName) {
  EXPECT_THAT(check({"--plugins", "grad_clip", "--require-signed"}), Exits(0));
  EXPECT_THAT(brief({"--plugins", support::test_hook("marker"), "--require-signed"}),
              Exits(2, "unsigned file", "pack build"));
  write("path/progress.so", read(support::test_hook("marker")));
  EXPECT_THAT(brief({"--require-signed"}, {"SSLRUN_PLUGIN_PATH=path"}),
              Exits(2, "hook 'progress' is the unsigned file"));
  EXPECT_FALSE(any_hook_ran());
}

TEST_F(PackRun, AResumeKeepsItsVersionAndAFreshStartTakesTheNewest) {
  const Words same = interrupt_and_upgrade();
  ASSERT_THAT(brief(same), Exits(0, "resuming after step 2"));
  EXPECT_THAT(column("marker"), AllOf(SizeIs(4), Each(1)));
  ASSERT_THAT(brief(same + Words{"--overwrite"}), Exits(75));
  EXPECT_THAT(column("marker"), ElementsAre(2, 2));
}

TEST_F(PackRun, ARepeatedOverwriteIsAResumeUnlessTheConfigHasChanged) {
  const Words same = interrupt_and_upgrade({"--overwrite"});
  const Words as_checked = same + Words{"--set", "eval=off", "--set", "train.epochs=1"};
  EXPECT_EQ(version_of(as_checked + Words{"--set", "seed=5"}), "1.1");
  ASSERT_THAT(brief(same), Exits(0, "resuming after step 2"));
  EXPECT_THAT(column("marker"), AllOf(SizeIs(4), Each(1)));
}

TEST_F(PackRun, ANamedCheckpointBringsItsVersionToAnotherFolder) {
  interrupt_and_upgrade();
  EXPECT_EQ(version_of({"--plugins", "team", "--resume", "out/checkpoints/last"}), "1.0");
  ASSERT_THAT(brief({"--out", "fork", "--plugins", "team", "--resume", "out"}), Exits(0, "resuming after step 2"));
  EXPECT_THAT(column("marker", "fork"), ElementsAre(1, 1));
}

TEST_F(PackRun, AResumeChangesVersionWhenThatIsNamed) {
  const Words newer = interrupt_and_upgrade() + Words{"--plugins", "team@1.1"};
  EXPECT_THAT(brief(newer), Exits(2, "--resume auto"));
  ASSERT_THAT(brief(newer + Words{"--resume", "auto"}), Exits(0, "changed: hook 'marker'"));
  EXPECT_THAT(column("marker"), ElementsAre(1, 1, 2, 2));
}

TEST_F(PackRun, AResumeStopsAtARevokedOrRemovedVersion) {
  const Words same = interrupt_and_upgrade();
  EXPECT_THAT(user({"trust", "revoke", "team@1.0", "--reason", "it leaks"}), Exits(0));
  EXPECT_THAT(brief(same), Exits(2, "reason: it leaks", "the run began with team@1.0"));
  for (const char* pack : {"team@1.0", "team"}) {
    EXPECT_THAT(user({"pack", "remove", pack}), Exits(0));
    EXPECT_THAT(brief(same), Exits(2, "is not installed", "the run began with team@1.0"));
  }
}

// The meddler is loaded first: after all checks, and before the hook that it is after.
TEST_F(PackRun, AFileReplacedBetweenCheckAndLoadChangesNothing) {
  const std::string meddler = "plugins.meddler.use=" + support::test_hook("meddler");
  write("other.so", read(support::test_hook("marker_2")));
  for (const std::string attack : {"cat other.so >$HOOK", "cp other.so new && mv new $HOOK",
                                   "fd=$(find /proc/$PPID/fd -lname '/memfd:marker.so*') && [ -n \"$fd\" ] && "
                                   "! cat other.so 1<>$fd && cp other.so $HOOK"}) {
    publish_and_install();
    ASSERT_THAT(brief({"--out", "out", "--overwrite", "--set", meddler, "--plugins", "team"},
                      {"HOOK=home/packs/team@1.0/marker.so", "WHEN_LOADED=" + attack}),
                Exits(0));
    EXPECT_EQ(read("home/packs/team@1.0/marker.so"), read("other.so"));
    EXPECT_THAT(column("marker"), AllOf(SizeIs(4), Each(1)));
  }
  write("loose.so", read(support::test_hook("marker")));
  EXPECT_THAT(brief({"--set", meddler, "--plugins", "./loose.so"}, {"WHEN_LOADED=cp other.so loose.so"}),
              Exits(2, "loose.so has been replaced since it was checked"));
}

}  // namespace
}  // namespace pack_tests
