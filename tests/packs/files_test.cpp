// A pack's data files and configs: how a run names them, which bytes it gets, and what it pins.
#include "tests/packs/team.hpp"

namespace pack_tests {
namespace {

using support::Json;
using support::test_hook;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

constexpr const char* kFrozenFolder = SSLRUN_SOURCE_DIR "/tests/packs/v2";

class PackFiles : public Team {
 protected:
  std::string weights() const { return read(std::string(kFrozenFolder) + "/recipes/.files/weights/tiny.safetensors"); }

  // A file that starts with this text, and is too large to be hashed unless it is used.
  static std::string large(const std::string& start) { return start + std::string(packs::kMaxSmallFileBytes, '\n'); }

  // The recipe sets the seed to the major version, and starts from the pack's weights.
  Recipe team(const std::string& major = "1") const {
    return {.version = major + ".0",
            .hooks = {"lookup", "marker"},
            .files = {{"recipes/base.yaml", "seed: " + major + "\ntrunk: {weights: ../weights/tiny.safetensors}\n"},
                      {"recipes/full.yaml", "extends: base.yaml\npacks: [team]\n"},
                      {"weights/tiny.safetensors", weights()},
                      {"table.txt", major + "1\n"},
                      {"other.txt", major + "2\n"}}};
  }

  void extend(const std::string& config) const { write("run.yaml", "extends: " + config + "\n" + plain_config_); }

  // The resolved config.
  std::string resolved(const Words& arguments = {}) const {
    const Finished checked = check(arguments + Words{"--json"});
    EXPECT_THAT(checked, Exits(0));
    return Json::parse(checked.out).value("config", "");
  }

  const std::string plain_config_ = read("run.yaml");
};

TEST_F(PackFiles, AFrozenPackOfFormatTwoAndItsPolicyStillApply) {
  fs::copy(kFrozenFolder, path("frozen"), fs::copy_options::recursive);
  fs::copy(path("frozen/policy.yaml"), path("home"));
  const std::string pinned = "recipes@1.0.0@sha256:8369441dc04ffc334dbd44d0a9d068ce1b9f0bc60ed182323f35e6b7ea0e2db8";
  ASSERT_THAT(user({"pack", "install", "frozen/recipes", "--expect", pinned}),
              Exits(0, "use it with extends: recipes@1.0.0/base.yaml"));
  extend("recipes/base.yaml");
  EXPECT_THAT(resolved(), AllOf(testing::StartsWith("# Uses files of " + pinned + ", signed by frozen"),
                                HasSubstr("weights: " + pinned + "/weights/tiny.safetensors"), HasSubstr("seed: 7")));
  EXPECT_THAT(check({"--set", "plugins.nan_check.watch=[]"}), Exits(2, "requires hook 'nan_check' with watch"));
}

TEST_F(PackFiles, ARecipeTrainsAsItsValuesAndWeightsWouldByThemselves) {
  const std::string digest = publish_and_install(team());
  write("loose.safetensors", weights());
  ASSERT_THAT(brief({"--out", "loose", "--set", "seed=1", "--set", "trunk.weights=loose.safetensors"}), Exits(0));
  extend("team/recipes/base.yaml");
  ASSERT_THAT(brief({"--out", "out", "--require-signed"}), Exits(0));
  EXPECT_EQ(fingerprint("out"), fingerprint("loose"));
  EXPECT_THAT(read("out/config.yaml"), AllOf(HasSubstr("weights: team@1.0@" + digest + "/weights/tiny.safetensors"),
                                             Not(HasSubstr("home")), Not(HasSubstr("marker"))));
  EXPECT_THAT(user({"check", "out/config.yaml", "--out", "again"}), Exits(0));
  EXPECT_THAT(user({"embed", "run.yaml", "--data", "test-images-idx3-ubyte", "--to", "features.npy"}), Exits(0));
  EXPECT_THAT(user({"data", "preview", "run.yaml", "--to", "views.png"}), Exits(0));
}

TEST_F(PackFiles, EveryWayOfNamingAPackNamesItsFiles) {
  const std::string digest = publish_and_install(team("1"));
  publish_and_install(team("2"));
  publish("dist/three", team("3"));
  ASSERT_THAT(support::run({"tar", "-czf", "three.tgz", "dist/three"}, path()), Exits(0));
  for (const auto& [pack, seed] : std::map<std::string, std::string>{
           {"team", "2"}, {"team@1.0", "1"}, {"team@" + digest, "1"}, {"./dist/three", "3"}, {"three.tgz", "3"}}) {
    extend(pack + "/recipes/full.yaml");
    write("again.yaml", resolved());
    EXPECT_THAT(read("again.yaml"), HasSubstr("seed: " + seed)) << pack;
    EXPECT_THAT(user({"check", "again.yaml"}), Exits(0, "from pack team@" + seed + ".0")) << pack;
  }
  EXPECT_THAT(user({"check", "team/recipes/full.yaml", "--set", "data.train=train-images-idx3-ubyte", "--set",
                    "trunk.widths=[4, 8, 8, 16]", "--set", "train.batch_size=16"}),
              Exits(0, "from pack team@2.0"));
}

TEST_F(PackFiles, ARunHasOneVersionForItsHooksConfigsAndFiles) {
  publish_and_install(team("1"));
  publish_and_install(team("2"));
  extend("team/recipes/full.yaml");
  for (const Words& words : {Words{"--plugins", "team@1.0"},
                             {"--set", "packs=team@1.0"},
                             {"--set", "plugins.lookup.table=team@1.0/other.txt"}})
    EXPECT_THAT(resolved(words), AllOf(HasSubstr("seed: 1"), Not(HasSubstr("team@2.0"))));
  extend("team@1.0/recipes/full.yaml");
  EXPECT_THAT(resolved({"--plugins", "team@2.0"}), AllOf(HasSubstr("seed: 2"), Not(HasSubstr("team@1.0"))));
  EXPECT_THAT(check({"--set", "trunk.weights=team@2.0/weights/tiny.safetensors"}),
              Exits(2, "one version of each pack"));
}

TEST_F(PackFiles, AHooksPathComesFromItsManifestThenItsPackThenTheConfig) {
  Recipe recipe = team();
  const std::string pinned = "team@1.0@" + publish_and_install(recipe);
  EXPECT_THAT(resolved({"--plugins", "team", "--set", "plugins.lookup.others=[mine.txt, team/other.txt]"}),
              AllOf(HasSubstr("table: " + pinned + "/table.txt"), HasSubstr("log: " + path("lookup.log").string()),
                    HasSubstr(path("mine.txt").string() + ", " + pinned + "/other.txt")));

  recipe.version = "1.1";
  recipe.edit = [](packs::Index& index) { index.hooks[0].options.set("table", core::Node::scalar("other.txt")); };
  publish_and_install(recipe);
  write("mine.txt", "5\n");
  write("run.yaml", plain_config_ + "packs: [team]\nplugins:\n  a: {use: team/lookup, metric: a, table: mine.txt}\n" +
                        "  b: {use: " + test_hook("lookup") + ", metric: b, table: team/table.txt}\n");
  ASSERT_THAT(brief({"--out", "out", "--ranks", "2"}), Exits(0));
  const Json last = metrics().back();
  EXPECT_THAT((std::vector<double>{last["lookup"], last["a"], last["b"]}), testing::ElementsAre(12, 5, 11));

  // A pack of format 1 has no place for it.
  recipe.version = "1.2";
  recipe.files.clear();
  publish_and_install(recipe);
  fs::remove_all(path("out"));
  EXPECT_THAT(resolved(), AllOf(HasSubstr("table: " + path("other.txt").string()),
                                HasSubstr("table: " + path("team/table.txt").string())));
}

TEST_F(PackFiles, ImagesAreReadFromThePacksFolder) {
  publish_and_install({.hooks = {},
                       .files = {{"set/a-images-idx3-ubyte", read("test-images-idx3-ubyte")},
                                 {"set/a-labels-idx1-ubyte", read("test-labels-idx1-ubyte")}}});
  EXPECT_THAT(check({"--set", "data.test=team/set/a-images-idx3-ubyte"}), Exits(0, "24 to test on"));
  ASSERT_THAT(support::run({"tar", "-cf", "team.tar", "dist"}, path()), Exits(0));
  EXPECT_THAT(check({"--set", "data.test=team.tar/set/a-images-idx3-ubyte"}),
              Exits(2, "the pack is a tar", "pack install", "1 problem"));
}

TEST_F(PackFiles, AResumeKeepsItsVersionAfterAnUpgradeAndAMoveOfTheStore) {
  publish_and_install(team("1"));
  // Nothing but the seed is left of this one in the resolved config.
  publish_and_install(
      {.name = "seeds", .hooks = {}, .files = {{"seed.yaml", "extends: team/recipes/full.yaml\nseed: 5"}}});
  extend("seeds/seed.yaml");
  const Words same = {"--out", "out", "--set", "plugins.marker.interrupt_at=2"};
  ASSERT_THAT(brief(same), Exits(75));

  publish_and_install(team("2"));
  publish_and_install({.name = "seeds", .version = "2", .hooks = {}, .files = {{"seed.yaml", "seed: 6"}}});
  EXPECT_THAT(resolved({"--out", "out", "--overwrite"}), HasSubstr("seed: 6"));
  EXPECT_THAT(user({"check", "run.yaml", "--out", "fork", "--resume", "out"}), Exits(0, "going on from", "team@1.0"));
  fs::rename(path("home"), path("moved"));
  EXPECT_THAT(brief(same), Exits(2, "is not installed", "the run began with seeds@1.0"));
  ASSERT_THAT(brief(same, {"SSLRUN_HOME=moved"}), Exits(0, "resuming after step 2"));
  EXPECT_THAT(column("lookup"), AllOf(SizeIs(4), Each(11)));
}

TEST_F(PackFiles, MistakesInNamingOneAreExplained) {
  Recipe recipe = team();
  recipe.files["escape.yaml"] = "trunk: {weights: ../../../../loose.safetensors}";
  recipe.files["circle.yaml"] = "extends: team/circle.yaml";
  recipe.files["typo.yaml"] = "\nsed: 1";
  publish_and_install(recipe);
  EXPECT_THAT(check({"--set", "trunk.weights=team/weights/tny.safetensors", "--set", "train.epochs=0"}),
              Exits(2, "pack team@1.0 has no file named", "closest: weights/tiny.safetensors", "2 problems"));
  EXPECT_THAT(check({"--set", "trunk.weights=team/table.txt"}),
              Exits(2, "team@1.0/table.txt", "not a whole safetensors"));
  EXPECT_THAT(check({"--plugins", "team", "--set", "plugins.lookup.table=team/../pack.yaml"}),
              Exits(2, "no file named"));
  for (const auto& [config, text] :
       std::map<std::string, std::string>{{"team/table.txt", "packed as data, expected a config"},
                                          {"team@3/typo.yaml", "team@3 is not installed"},
                                          {"taem/typo.yaml", "install the pack first"},
                                          {"team@sha256:12/typo.yaml", "malformed digest"},
                                          {"team/escape.yaml", "a relative path in a pack stays inside it"},
                                          {"team/circle.yaml", "goes in a circle"},
                                          {"team/typo.yaml", "team@1.0/typo.yaml:2: sed is not a key"}}) {
    extend(config);
    EXPECT_THAT(check({}), Exits(2, text));
  }
}

TEST_F(PackFiles, AFolderOfThePacksNameKeepsItsFilesAndHidesNoneOfThePacks) {
  publish_and_install(team());
  write("team/mine.yaml", "seed: 8");
  write("team/recipes/base.yaml", "seed: 9");
  for (const auto& [config, seed] : std::map<std::string, std::string>{
           {"team/mine.yaml", "8"}, {"./team/recipes/base.yaml", "9"}, {"team@1.0/recipes/base.yaml", "1"}}) {
    extend(config);
    EXPECT_THAT(resolved(), HasSubstr("seed: " + seed));
  }
  extend("team/recipes/base.yaml");
  EXPECT_THAT(check({}), Exits(2, "is both a pack's file and", "./team/recipes/base.yaml"));
}

TEST_F(PackFiles, AChangedMissingExtraOrLinkedFileIsRefused) {
  extend("./pack/recipes/base.yaml");
  const fs::path table = path("pack/.files/table.txt");
  const std::map<std::string, std::function<void()>> faults = {
      {"table.txt has been changed", [&] { write(table, "99\n"); }},
      {"base.yaml has been changed", [&] { write("pack/.files/recipes/base.yaml", "seed: 2"); }},
      {".files/table.txt is missing", [&] { fs::remove(table); }},
      {"it holds .files/weights/.extra, which", [&] { write("pack/.files/weights/.extra", ""); }},
      {".files/link is a link", [&] { fs::create_symlink(table, path("pack/.files/link")); }}};
  for (const auto& [text, spoil] : faults) {
    fs::remove_all(path("pack"));
    publish("pack", team());
    spoil();
    EXPECT_THAT(check({}), Exits(2, text));
    EXPECT_THAT(user({"pack", "install", "pack"}), Exits(2, text));
    ASSERT_THAT(support::run({"tar", "-cf", "pack.tar", "pack"}, path()), Exits(0));
    EXPECT_THAT(user({"pack", "install", "pack.tar"}), Exits(2, text.ends_with("link") ? "is a link" : text));
  }
  EXPECT_EQ(list("home/packs"), Words{});
}

TEST_F(PackFiles, ALargeFileIsHashedByWhoeverUsesIt) {
  const Recipe recipe{.hooks = {"lookup"}, .files = {{"table.txt", "1"}, {"large.txt", large("2")}}};
  publish_and_install(recipe);
  write("home/packs/team@1.0/.files/large.txt", large("3"));
  EXPECT_THAT(check({"--plugins", "team"}), Exits(0));
  for (const Words& words :
       {Words{"check", "run.yaml", "--plugins", "team", "--set", "plugins.lookup.table=team/large.txt"},
        {"check", "run.yaml", "--set", "data.test=team/table.txt"},
        {"pack", "verify", "team"},
        {"pack", "verify"}})
    EXPECT_THAT(user(words), Exits(2, "large.txt has been changed"));
  EXPECT_THAT(user({"pack", "install", "dist/team-1.0"}), Exits(0, "\ninstalled"));

  fs::copy(path("home/packs/team@1.0"), path("spoilt"), fs::copy_options::recursive);
  write("spoilt/.files/large.txt", large("3"));
  EXPECT_THAT(user({"pack", "remove", "team"}), Exits(0));
  EXPECT_THAT(user({"pack", "install", "spoilt"}), Exits(2, "large.txt has been changed"));
  EXPECT_EQ(list("home/packs"), Words{});
}

// The meddler is loaded after all checks.
TEST_F(PackFiles, AFileReplacedBetweenCheckAndUseChangesNothing) {
  publish_and_install({.hooks = {"lookup"}, .files = {{"table.txt", "1"}, {"large.txt", large("2")}}});
  write("run.yaml", plain_config_ + "packs: [team]\nplugins:\n  meddler: {use: " + test_hook("meddler") +
                        "}\n  large: {use: team/lookup, metric: large, table: team/large.txt}\n");
  ASSERT_THAT(brief({"--out", "out"}, {"WHEN_LOADED=cd home/packs/team@1.0/.files && chmod u+w table.txt && "
                                       "echo 9 >table.txt && rm -f large.txt && echo 9 >large.txt"}),
              Exits(0));
  EXPECT_EQ(read("home/packs/team@1.0/.files/large.txt"), "9\n");
  EXPECT_THAT(column("lookup"), AllOf(SizeIs(4), Each(1)));
  EXPECT_THAT(column("large"), AllOf(SizeIs(4), Each(2)));
}

TEST_F(PackFiles, TrustAndRevocationApplyToAPackWithoutHooks) {
  const Recipe recipe{.hooks = {}, .files = {{"recipe.yaml", "plugins: {marker: {use: " + test_hook("marker") + "}}"}}};
  publish("pack", recipe, other_key_);
  extend("./pack/recipe.yaml");
  EXPECT_THAT(check({}), Exits(2, "which you do not trust"));
  fs::remove(path("pack/pack.yaml.minisig"));
  EXPECT_THAT(check({}), Exits(2, "it is not signed"));
  publish_and_install(recipe);
  extend("team/recipe.yaml");
  EXPECT_THAT(check({"--require-signed"}), Exits(2, "hook 'marker' is the unsigned file"));
  EXPECT_THAT(user({"trust", "revoke", "team@1.0", "--reason", "a wrong rate"}), Exits(0));
  EXPECT_THAT(check({}), Exits(2, "reason: a wrong rate"));
}

TEST_F(PackFiles, ASignedNameCannotLeadOutOfThePackOrHideAnother) {
  for (const auto& [name, text] : std::map<std::string, std::string>{{"../../out", "is not a file's name"},
                                                                     {"/tmp", "is not a file's name"},
                                                                     {"a/b", "takes the name of another"}}) {
    publish("pack",
            {.files = {{"a", "1"}, {"b", "2"}}, .edit = [&](packs::Index& index) { index.files[1].name = name; }});
    EXPECT_THAT(user({"pack", "install", "pack"}), Exits(2, text));
  }
}

TEST_F(PackFiles, BuildGathersFilesVetsHooksWithThemAndListsThem) {
  write("recipes/base.yaml", "packs: [team]\ntrunk: {weights: ../teacher.safetensors}\neval: {knn: {k: 3}}\n");
  write("recipes/.swap", "an editor's");
  write("epoch=9.safetensors", weights());
  write("tables/one.txt", "1\n");
  const Words build = {"pack", "build", "--name",   "team",    "--version", "1",
                       "--to", "pack",  "--config", "recipes", "--file",    "teacher.safetensors=epoch=9.safetensors"};
  ASSERT_THAT(
      user(build + Words{test_hook("lookup"), "--file", "tables", "--set", "plugins.lookup.table=tables/one.txt"}),
      Exits(0, "lookup 1.0.0: passed"));
  EXPECT_THAT(user({"inspect", "./pack"}),
              Exits(0, "config    recipes/base.yaml", "file      tables/one.txt, 2 bytes"));

  ASSERT_THAT(user(build + Words{"--overwrite"}), Exits(0));
  EXPECT_EQ(list("pack/.files"), (Words{"recipes", "teacher.safetensors"}));
  EXPECT_THAT(read("pack/pack.yaml"), AllOf(HasSubstr("format: 2"), Not(HasSubstr("platform"))));
  write("team.key", key_.file_text(""));
  ASSERT_THAT(user({"pack", "sign", "pack", "--key", "team.key"}), Exits(0));
  const Json facts = Json::parse(user({"pack", "verify", "pack", "--json"}).out);
  EXPECT_EQ(facts.at("configs").at(0).at("name"), "recipes/base.yaml");
  EXPECT_EQ(facts.at("files").at(0).at("size"), weights().size());
  write("pack/.files/mine.txt", "mine");
  EXPECT_THAT(user(build + Words{"--overwrite"}), Exits(2, "is not only a pack's folder"));
}

TEST_F(PackFiles, BuildRefusesMistakesInFilesAndConfigs) {
  const auto build = [&](const Words& arguments) {
    return user(Words{"pack", "build", "--name", "team", "--version", "1", "--to", "made/pack"} + arguments);
  };
  EXPECT_THAT(build({}), Exits(2, "nothing to pack"));
  write("a b.txt", "");
  write("huge", "");
  fs::resize_file(path("huge"), packs::kMaxDataBytes + 1);
  EXPECT_THAT(build({"--file", "absent", "--file", "a b.txt", "--file", "huge", "--file", "run.yaml", "--file",
                     "run.yaml/x=other.pub"}),
              Exits(2, "absent is missing", "would be named 'a b.txt'", "8 GiB", "both need the name 'run.yaml'"));
  write("recipe.yaml", "sed: 1\ntrunk: {weights: left-out.safetensors}\nplugins: {marker: {token: hush, scal: 2}}\n");
  EXPECT_THAT(build({"--config", "recipe.yaml", test_hook("marker")}),
              Exits(2, "team@1/recipe.yaml:1: sed is not a key", "no file named 'left-out.safetensors'",
                    "gives a secret", "closest: scale"));
  EXPECT_THAT(build({"--file", "other.pub", test_hook("lookup"), "--set", "plugins.lookup.table=left-out.txt"}),
              Exits(2, "no file named 'left-out.txt'"));
  EXPECT_EQ(list("made"), Words{});
}

TEST_F(PackFiles, NoCommandHoldsALargeFileInMemory) {
  write("weights.bin", "");
  fs::resize_file(path("weights.bin"), 48 << 20);
  write("team.key", key_.file_text(""));
  const auto in_32_mib = [&](const Words& arguments) {
    return support::run(Words{"sh", "-c", "ulimit -d 32768; exec \"$@\"", "sh"} + command(arguments), path());
  };
  ASSERT_THAT(in_32_mib({"pack", "build", "--name", "team", "--version", "1", "--to", "pack", "--file", "weights.bin"}),
              Exits(0));
  ASSERT_THAT(in_32_mib({"pack", "sign", "pack", "--key", "team.key"}), Exits(0));
  ASSERT_THAT(support::run({"tar", "-cf", "pack.tar", "pack"}, path()), Exits(0));
  ASSERT_THAT(in_32_mib({"pack", "install", "pack.tar"}), Exits(0));
  EXPECT_THAT(in_32_mib({"check", "run.yaml", "--plugins", test_hook("lookup"), "--set",
                         "plugins.lookup.table=team/weights.bin"}),
              Exits(0));
}

}  // namespace
}  // namespace pack_tests
