// A site's policy, and all that a user might try against it.
#include "tests/packs/team.hpp"

namespace pack_tests {
namespace {

class SitePolicy : public Team {
 protected:
  std::string signers() const { return "signers:\n  site: " + key_.public_key().line() + "\n"; }
};

TEST_F(SitePolicy, ItsSignersNeedNoTrustAndNoOtherCounts) {
  publish("ours");
  publish("theirs", {.name = "theirs"}, other_key_);
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  EXPECT_THAT(user({"pack", "install", "theirs"}), Exits(0));
  set_site_policy(signers());
  EXPECT_THAT(user({"check", "run.yaml", "--plugins", "./ours"}, {"SSLRUN_HOME=empty"}), Exits(0, "signed by site"));

  write("home/policy.yaml", "require_signed: false\nsigners:\n  mine: " + other_key_.public_key().line());
  for (const char* variable : {"A=", "SSLRUN_HOME=empty", "XDG_CONFIG_DIRS=home", "SSLRUN_ROOT=home", "HOME="}) {
    EXPECT_THAT(user({"run.yaml", "--plugins", "./theirs"}, {variable}),
                Exits(2, "policy.yaml does not allow", "allowed: site"));
    EXPECT_THAT(user({"run.yaml", "--plugins", support::test_hook("marker")}, {variable}), Exits(2, "unsigned file"));
  }
  EXPECT_THAT(check({"--plugins", "theirs"}), Exits(2, "does not allow"));
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(2, "does not allow"));
  EXPECT_FALSE(any_hook_ran());
}

TEST_F(SitePolicy, NoOtherCommandRunsALooseHook) {
  set_site_policy("require_signed: yes");
  const std::string loose = support::test_hook("marker");
  for (const Words& words : {Words{"validate", loose},
                             {"validate", "grad_clip", "--plugins", loose},
                             {"pack", "build", "--name", "a", "--version", "1", "--to", "a", loose}}) {
    EXPECT_THAT(user(words), Exits(2, "unsigned file", "the policy"));
  }
  EXPECT_FALSE(any_hook_ran());
  EXPECT_THAT(check({"--plugins", "grad_clip"}), Exits(0));
  set_site_policy(signers() + "require_signed: no");
  EXPECT_THAT(check({"--plugins", loose}), Exits(0));
}

TEST_F(SitePolicy, ARequiredHookRunsUnaskedWithThePolicysOptions) {
  publish("site/etc/ssl-run/packs/team@1.0");
  set_site_policy(signers() + "required:\n  marker: {use: team/marker, scale: 5}\n  grad_clip:\n");
  ASSERT_THAT(brief({"--out", "out", "--set", "plugins.marker.metric=mine", "--set", "plugins.marker.scale=5.0"}),
              Exits(0));
  EXPECT_EQ(metrics().back()["mine"], 5);
  EXPECT_TRUE(summary()["hooks"].contains("grad_clip"));
  EXPECT_THAT(user({"check", "out/config.yaml"}), Exits(0));
  EXPECT_THAT(check({"--set", "plugins.marker.scale=0"}),
              Exits(2, "requires hook 'marker' with scale: 5, and this run has 0"));
  EXPECT_THAT(check({"--set", "plugins.marker.scale="}), Exits(2, "with scale: 5"));
  EXPECT_THAT(user({"pack", "remove", "team"}), Exits(2, "is the site's"));
}

TEST_F(SitePolicy, ARequiredHookCannotBeDroppedReplacedOrMuted) {
  publish_and_install();
  publish_and_install({.version = "0.9"});
  publish_and_install({.name = "rival", .hooks = {"marker_2"}});
  set_site_policy("required: [nan_check, team@1.0/marker]");
  write("site/etc/ssl-run/trust.yaml", signers());
  EXPECT_THAT(check({"--plugins", "team"}), Exits(0));
  for (const std::string hook : {"nan_check", "marker"}) {
    EXPECT_THAT(check({"--without", hook}), Exits(2, "policy.yaml:1: the policy requires hook '" + hook, "drops it"));
    EXPECT_THAT(check({"--set", "plugins." + hook + "=off"}), Exits(2, "drops it"));
    EXPECT_THAT(check({"--set", "plugins." + hook + ".use=progress"}), Exits(2, "in its place"));
    EXPECT_THAT(check({"--set", "plugins." + hook + ".wiring.on_failure=warn"}), Exits(2, "wiring.on_failure: fail"));
  }
  EXPECT_THAT(check({"--plugins", "rival"}), Exits(2, "in its place"));
  EXPECT_THAT(check({"--plugins", support::test_hook("marker_2")}), Exits(2, "in its place"));
  EXPECT_THAT(check({"--plugins", "team@0.9"}), Exits(2, "one version of each pack"));

  write("path/nan_check.so", read(support::test_hook("second")));
  ASSERT_THAT(brief({"--out", "out"}, {"SSLRUN_PLUGIN_PATH=path"}), Exits(0));
  EXPECT_EQ(summary()["hooks"]["nan_check"]["source"], "stock");

  write("home/policy.yaml", "required: {marker: {use: rival/marker}}");
  EXPECT_THAT(check({}), Exits(2, "in its place"));
  write("home/policy.yaml", "required: {marker: {use: team/marker, wiring: {on_failure: warn}}}");
  EXPECT_THAT(check({}), Exits(2, "on_failure"));
  EXPECT_THAT(user({"check", "run.yaml"}, {"SSLRUN_HOME=empty"}),
              Exits(2, "team@1.0 is not installed", "the policy requires"));
}

TEST_F(SitePolicy, NothingChangesAFixedOption) {
  const Words watch_nothing = {"--set", "plugins.nan_check.watch=[]"};
  set_site_policy("required: [nan_check]");
  EXPECT_THAT(check(watch_nothing), Exits(0));

  set_site_policy("required: [nan_check]\nfixed: [nan_check]");
  EXPECT_THAT(check({"--set", "plugins.nan_check.watch=[outputs.*, loss]"}), Exits(0));
  EXPECT_THAT(
      check(watch_nothing),
      Exits(2, "policy.yaml:1: the policy requires hook 'nan_check' with watch: [outputs.*, loss], and this run has []",
            "--set plugins.nan_check.watch: asks for that", "ask the policy's owner"));
  for (const std::string wiring : {"rehearse=false", "after=[progress]", "before=[progress]", "on_failure=warn",
                                   "bind.checkpoint_model=checkpoint"}) {
    EXPECT_THAT(check({"--set", "plugins.nan_check.wiring." + wiring}),
                Exits(2, "with wiring." + wiring.substr(0, wiring.find('='))));
  }
  write("home/policy.yaml", "required: {nan_check: {watch: []}}");
  EXPECT_THAT(check({}), Exits(2, "with watch: [outputs.*, loss]", "home/policy.yaml:1: asks for that"));
  fs::remove(path("home/policy.yaml"));
  publish_and_install({.hooks = {}, .files = {{"lax.yaml", "plugins: {nan_check: {watch_each_epoch: []}}"}}});
  write("lax.yaml", "extends: team/lax.yaml\n" + read("run.yaml"));
  EXPECT_THAT(user({"check", "lax.yaml"}), Exits(2, "with watch_each_epoch", "team@1.0/lax.yaml:1: asks for that"));

  ASSERT_THAT(brief({"--out", "out"}), Exits(0));
  EXPECT_THAT(user({"check", "out/config.yaml"}), Exits(0));
  EXPECT_THAT(user({"trust", "list"}), Exits(0, "fixed options: all"));
}

TEST_F(SitePolicy, ItFixesSomeOptionsOrAllButSomeAndAPacksDefaultIsNoWayRound) {
  publish_and_install();
  for (const char* fixed : {"[scale, token]", "{except: [metric, wiring]}"}) {
    set_site_policy(signers() + "required: [team/marker]\nfixed: {marker: " + fixed + "}");
    EXPECT_THAT(check({"--set", "plugins.marker.metric=mine", "--set", "plugins.marker.wiring.before=progress"}),
                Exits(0));
    EXPECT_THAT(check({"--set", "plugins.marker.scale=0"}), Exits(2, "with scale: 1, and this run has 0"));
    EXPECT_THAT(check({"--set", "plugins.marker.token=hush"}),
                Exits(2, "with token: a fixed secret, and this run has another"));
  }
  publish_and_install({.version = "2", .edit = [](packs::Index& index) {
                         index.hooks[0].options.set("scale", core::Node::scalar("0"));
                       }});
  EXPECT_THAT(check({}), Exits(2, "with scale: 1, and pack team@2 sets 0", "set scale under required.marker"));
  set_site_policy(signers() + "required: {marker: {use: team/marker, scale: 3}}\nfixed: [marker]");
  EXPECT_THAT(check({"--json"}), Exits(0, "scale: 3"));
}

TEST_F(SitePolicy, AFileThatItGivesARequiredHookIsTheSitesToo) {
  const Recipe tables{.name = "tables", .hooks = {}, .files = {{"a.txt", "1"}, {"b.txt", "2"}}};
  publish_and_install(tables);
  publish_and_install({.hooks = {"lookup"}});
  set_site_policy("required: {lookup: {use: team/lookup, table: tables/a.txt}}");
  write("site/etc/ssl-run/trust.yaml", signers());
  EXPECT_THAT(check({"--set", "plugins.lookup.table=tables@1.0/a.txt"}), Exits(0));
  EXPECT_THAT(check({"--set", "plugins.lookup.table=tables/b.txt"}), Exits(2, "requires hook 'lookup' with table"));
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  publish("mine", tables, other_key_);
  EXPECT_THAT(check({"--plugins", "./mine"}), Exits(2, "does not allow other"));
}

TEST_F(SitePolicy, AUsersOwnKeyCannotSupplyARequiredPack) {
  publish("site/etc/ssl-run/packs/team@1.0");
  set_site_policy("required: [team/marker]");
  write("site/etc/ssl-run/trust.yaml", signers());
  EXPECT_THAT(user({"trust", "add", "other.pub", "--for", "team,mine"}), Exits(0));
  publish("pack", {.version = "9"}, other_key_);
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(2, "does not allow other"));
  EXPECT_THAT(user({"trust", "add", "other.pub", "--for", "mine"}), Exits(0));
  publish("mine", {.name = "mine", .hooks = {"second"}}, other_key_);
  EXPECT_THAT(check({"--plugins", "./mine"}), Exits(0, "team@1.0, signed by site", "mine@1.0, signed by other"));
}

TEST_F(SitePolicy, ARequiredPackNeedsTheSitesKeyOrADigest) {
  const std::string digest = publish_and_install();
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  publish("mine", {.hooks = {"marker_2"}}, other_key_);
  set_site_policy("required: [team/marker]");
  EXPECT_THAT(check({"--plugins", "./mine"}), Exits(2, "neither a signer nor a digest", "team@sha256:HEX/HOOK"));
  set_site_policy("required:\n  - team@" + digest + "/marker\n");
  EXPECT_THAT(check({}), Exits(0, "team@1.0, signed by platform"));
  EXPECT_THAT(check({"--plugins", "./mine"}), Exits(2, "digest is pinned"));
}

TEST_F(SitePolicy, AKeyThatItRevokesByIdStaysRevokedUnderAnotherId) {
  publish("pack");
  packs::PublicKey disguised = key_.public_key();
  disguised.id[0] ^= 1;
  packs::DetachedSignature signature = key_.sign(read("pack/pack.yaml"), "a test");
  signature.key = disguised.id;
  write("pack/pack.yaml.minisig", signature.file_text());
  EXPECT_THAT(user({"trust", "add", disguised.line()}), Exits(0));
  set_site_policy(signers());
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(0));

  set_site_policy(signers() + "revoked:\n  " + packs::spelt(key_.public_key().id) + ": it has leaked\n");
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(2, "reason: it has leaked"));
  EXPECT_THAT(user({"trust", "add", disguised.line()}), Exits(2, "reason: it has leaked"));
}

TEST_F(SitePolicy, ItsRevocationsAndNamesAreNotTheUsersToLift) {
  publish_and_install();
  set_site_policy("revoked:\n  team@1.0: see the list\n");
  EXPECT_THAT(user({"trust", "revoke", "team@1.0", "--undo"}), Exits(2, "only the site"));
  EXPECT_THAT(check({"--plugins", "team"}), Exits(2, "reason: see the list"));

  set_site_policy("");
  write("site/etc/ssl-run/trust.yaml", "signers: {site: {packs: [team], key: " + other_key_.public_key().line() + "}}");
  EXPECT_THAT(user({"trust", "add", "platform.pub", "--for", "team"}), Exits(0));
  EXPECT_THAT(check({"--plugins", "team"}), Exits(2, "that name belongs to site"));
}

TEST_F(SitePolicy, AFaultInItStopsEveryRun) {
  const std::string id = packs::spelt(key_.public_key().id);
  for (const auto& [text, words] : std::map<std::string, std::string>{
           {"requird: [nan_check]", "closest: required"},
           {"signers: {a: " + id + "}", "ID is not enough"},
           {"signers: {a: {key: b, pack: c}}", "signers.a.pack is not a key"},
           {"signers: [a]", "expected a mapping"},
           {"required: [nan_chek]", "no stock hook named"},
           {"required: {nan_check: {wach: a}}", "wach is not a key"},
           {"required: {nan_check: off}", "a mapping of its options"},
           {"fixed: [nan_check]", "a hook that this policy requires"},
           {"{required: [nan_check], fixed: {nan_check: [wach]}}", "closest: watch"},
           {"{required: [nan_check], fixed: {nan_check: {watch: loss}}}", "expected all, a list of options"},
           {"revoked: {team: old}", "NAME@VERSION"},
           {"require_signed: maybe", "true or false"},
           {"[", "not valid YAML"}}) {
    set_site_policy(text);
    EXPECT_THAT(check({}), Exits(2, "policy.yaml:1", words));
  }
  fs::rename(path("site/etc/ssl-run/policy.yaml"), path("site/etc/ssl-run/policy.yml"));
  EXPECT_THAT(check({}), Exits(2, "rename it to policy.yaml"));
  fs::create_symlink("unmounted", path("site/etc/ssl-run/policy.yaml"));
  EXPECT_THAT(check({}), Exits(2, "cannot open", "policy.yaml"));
}

TEST_F(SitePolicy, AnEmptyListOfSignersAllowsNone) {
  publish_and_install();
  set_site_policy("signers:\n");
  EXPECT_THAT(check({"--plugins", "team"}), Exits(2, "allowed: none"));
}

}  // namespace
}  // namespace pack_tests
