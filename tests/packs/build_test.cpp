// The publisher's commands. guide.sh holds them against minisign.
#include "core/base/digest.hpp"
#include "tests/packs/team.hpp"

namespace pack_tests {
namespace {

using support::test_hook;

class PackBuild : public Team {
 protected:
  Finished build(const std::string& to, const Words& arguments) const {
    return user(Words{"pack", "build", "--name", "team", "--version", "1.2.0", "--to", to} + arguments);
  }
};

TEST_F(PackBuild, RecordsWhatItVettedAndGivesTheSameBytesAgain) {
  const Words options = {"--set", "plugins.marker.scale=3", "--vet-with", "plugins.marker.token=hush"};
  ASSERT_THAT(build("one", options + Words{test_hook("marker"), "grad_clip"}), Exits(0, "marker 1.0.0: passed"));
  write("elsewhere/renamed.so", read(test_hook("marker")));
  ASSERT_THAT(build("a/b/two", options + Words{"grad_clip", "elsewhere/renamed.so"}), Exits(0));
  EXPECT_EQ(tree("one"), tree("a/b/two"));
  EXPECT_THAT(read("one/pack.yaml"), testing::Not(testing::HasSubstr("hush")));
  EXPECT_THAT(read("one/pack.yaml"), testing::StartsWith("format: 1\n"));

  const support::Json facts = support::Json::parse(user({"inspect", "./one", "--json"}).out);
  const support::Json& marker = facts.at("hooks").at(1);
  EXPECT_EQ(facts["platform"], packs::this_platform());
  EXPECT_EQ(facts["abi"], 1);
  EXPECT_THAT(facts["glibc"].get<std::string>(), testing::StartsWith("2."));
  EXPECT_EQ(marker["digest"], core::digest_of({read(test_hook("marker"))}));
  EXPECT_EQ(marker["pack_options"], (support::Json{{"scale", "3"}}));
  EXPECT_EQ(marker["vetting"]["life cycle"], "passed");

  EXPECT_THAT(build("one", {"grad_clip"}), Exits(2, "holds a pack already"));
  ASSERT_THAT(build("one", {"grad_clip", "--overwrite"}), Exits(0));
  EXPECT_EQ(list("one"), (Words{"grad_clip.so", "pack.yaml"}));
  write("one/notes.txt", "mine");
  EXPECT_THAT(build("one", {"grad_clip", "--overwrite"}), Exits(2, "is not only a pack's folder"));
}

TEST_F(PackBuild, MakesNothingOfHooksThatFailOrDoNotLink) {
  EXPECT_THAT(build("pack", {test_hook("static_count")}), Exits(2, "counter 1.0.0: FAILED", "static variables"));
  EXPECT_THAT(build("pack", {test_hook("marker"), test_hook("second"), "--set", "plugins.second.metric=marker"}),
              Exits(2, "'marker'", "'second'"));
  EXPECT_THAT(build("pack", {test_hook("needs_nobody")}), Exits(2, "no loaded hook provides it"));
  EXPECT_FALSE(exists("pack"));
}

TEST_F(PackBuild, SaysWhatItCannotVouchFor) {
  EXPECT_THAT(build("pack", {test_hook("meddler"), test_hook("external")}),
              Exits(0, "meddler.so calls dlopen", "counter 1.0.0: passed, with 4 checks not run"));
  EXPECT_THAT(user({"inspect", "./pack/counter"}), Exits(0, "not run: life cycle"));
}

TEST_F(PackBuild, NamesAllMistakesOfTheCommandAtOnce) {
  EXPECT_THAT(user({"pack", "build", "--name", "../a", "--version", "latest", test_hook("marker"), "--set", "seed=1",
                    "--set", "plugins.marker.token=hush"}),
              Exits(2, "--name is '../a'", "--version is 'latest'", "--to is missing", "--set seed is no option",
                    "gives a secret"));
  EXPECT_THAT(build("pack", {test_hook("marker"), test_hook("marker_2")}), Exits(2, "both named 'marker'"));
  EXPECT_FALSE(any_hook_ran());
}

TEST_F(PackBuild, AKeyIsPrivateIsNeverReplacedAndSignsTheSameAgain) {
  EXPECT_THAT(user({"pack", "keygen", "mine"}), Exits(2, "--password-file"));
  EXPECT_THAT(user({"pack", "keygen", "mine"}, {"SSLRUN_KEY_PASSWORD="}), Exits(2, "--no-password"));
  ASSERT_THAT(user({"pack", "keygen", "mine", "--no-password"}), Exits(0));
  EXPECT_EQ(fs::status(path("mine.key")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(user({"pack", "keygen", "mine", "--no-password"}), Exits(2, "never replaced"));
  EXPECT_THAT(user({"trust", "add", "mine.key"}), Exits(2, "is a secret key"));
  EXPECT_THAT(user({"trust", "add", "mine.pub", "--name", "platform"}), Exits(2, "another key is trusted as platform"));
  EXPECT_THAT(user({"trust", "add", "mine.pub"}), Exits(0));

  publish("pack");
  EXPECT_THAT(user({"pack", "sign", "pack", "--key", "mine.pub"}), Exits(2, "is a public key"));
  ASSERT_THAT(user({"pack", "sign", "pack", "--key", "mine.key"}), Exits(0));
  EXPECT_THAT(user({"pack", "verify", "pack"}), Exits(0, "signed by mine"));
  const auto first = tree("pack");
  ASSERT_THAT(user({"pack", "sign", "pack", "--key", "mine.key"}), Exits(0));
  EXPECT_EQ(tree("pack"), first);
  write("pack/marker.so", "something else");
  EXPECT_THAT(user({"pack", "sign", "pack", "--key", "mine.key"}), Exits(2, "marker.so has been changed"));
}

TEST_F(PackBuild, APasswordComesFromAFileOrAVariableAndMustBeRight) {
  publish("pack", {}, other_key_);
  write("locked.key", key_.file_text("open sesame", {1 << 15, 1 << 20}));
  const Words sign = {"pack", "sign", "pack", "--key", "locked.key"};
  EXPECT_THAT(user(sign), Exits(2, "no terminal"));
  EXPECT_THAT(user(sign, {"SSLRUN_KEY_PASSWORD=open"}), Exits(2, "does not unlock locked.key"));
  EXPECT_THAT(user(sign, {"SSLRUN_KEY_PASSWORD=open sesame"}), Exits(0));
  write("password", "\xef\xbb\xbfopen sesame\r\n");
  EXPECT_THAT(user(sign + Words{"--password-file", "password"}), Exits(0));
  EXPECT_THAT(user({"pack", "verify", "pack"}), Exits(0, "signed by platform"));
}

}  // namespace
}  // namespace pack_tests
