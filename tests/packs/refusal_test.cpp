// What is refused before any of a pack's code runs.
#include <elf.h>

#include "tests/packs/team.hpp"
#include "tests/support/build.hpp"

namespace pack_tests {
namespace {

class PackRefusal : public Team {
 protected:
  // Every way of using the pack refuses it in these words.
  void expect_refused(const std::string& pack, const Words& texts) const {
    for (const Words& use : {Words{"run.yaml", "--plugins", pack},
                             {"check", "run.yaml", "--set", "packs=" + pack},
                             {"run.yaml", "--set", "plugins.mine.use=" + pack + "/second"},
                             {"validate", pack + "/second"},
                             {"pack", "verify", pack}}) {
      EXPECT_THAT(user(use), support::exits_with(2, texts)) << testing::PrintToString(use);
    }
    EXPECT_FALSE(any_hook_ran());
    EXPECT_FALSE(exists("runs"));
  }

  // As a folder, when it is installed, and when someone has put it in the store.
  void expect_folder_refused(const Words& texts) const {
    expect_refused("./pack", texts);
    EXPECT_THAT(user({"pack", "install", "pack"}), support::exits_with(2, texts));
    EXPECT_EQ(list("home/packs"), Words{});
    fs::create_directories(path("home/packs"));
    fs::rename(path("pack"), path("home/packs/team@1.0"));
    expect_refused("team", texts);
    EXPECT_THAT(user({"pack", "list"}), support::exits_with(0, {"REFUSED", texts.at(0)}));
    fs::remove_all(path("home/packs"));
  }

  void flip(const std::string& file, size_t at) const {
    std::string bytes = read(file);
    bytes.at(at) ^= 1;
    write(file, bytes);
  }
};

TEST_F(PackRefusal, NotASoundPackWhoseCodeThenShows) {
  publish("pack");
  EXPECT_THAT(user({"validate", "./pack/second"}), Exits(0, "passed"));
  EXPECT_TRUE(any_hook_ran());
}

TEST_F(PackRefusal, AChangedByteInALibrary) {
  publish("pack");
  flip("pack/marker.so", 5000);
  expect_folder_refused({"marker.so has been changed"});
}

TEST_F(PackRefusal, AChangedByteInTheIndex) {
  publish("pack");
  flip("pack/pack.yaml", read("pack/pack.yaml").find("a test"));
  expect_folder_refused({"the signature is not that of platform"});
}

TEST_F(PackRefusal, AChangedByteInEitherSignatureOrItsComment) {
  for (const char* part : {"of_message", "comment", "of_comment"}) {
    publish("pack");
    packs::DetachedSignature signature = packs::parse_signature(read("pack/pack.yaml.minisig"), "");
    signature.of_message[3] ^= static_cast<int>(part == std::string("of_message"));
    signature.of_comment[3] ^= static_cast<int>(part == std::string("of_comment"));
    if (part == std::string("comment")) signature.comment += "!";
    write("pack/pack.yaml.minisig", signature.file_text());
    expect_folder_refused({"the signature is not that of platform"});
  }
}

TEST_F(PackRefusal, AChangeAfterInstallingUntilItIsInstalledAgain) {
  publish_and_install();
  for (const std::string& file : list("home/packs/team@1.0")) {
    const std::string installed = "home/packs/team@1.0/" + file;
    flip(installed, read(installed).size() / 3);
    expect_refused("team@1.0", {"pack team@1.0"});
    EXPECT_THAT(user({"pack", "verify"}), Exits(2, "REFUSED"));
    EXPECT_THAT(user({"pack", "install", "dist/team-1.0"}), Exits(0));
    EXPECT_EQ(tree("home/packs/team@1.0"), tree("dist/team-1.0"));
  }
  EXPECT_THAT(user({"pack", "verify"}), Exits(0, "signed by platform"));
}

TEST_F(PackRefusal, AMissingLibrary) {
  publish("pack");
  fs::remove(path("pack/marker.so"));
  expect_folder_refused({"marker.so is missing"});
}

TEST_F(PackRefusal, AnUnlistedLibraryEvenAHiddenOne) {
  for (const std::string name : {"libm.so.6", ".extra.so"}) {
    publish("pack");
    write("pack/" + name, read(support::test_hook("meddler")));
    expect_folder_refused({"it holds " + name + ", which pack.yaml does not list"});
  }
}

TEST_F(PackRefusal, ALinkInThePlaceOfALibrary) {
  publish("pack");
  fs::rename(path("pack/marker.so"), path("marker.so"));
  fs::create_symlink(path("marker.so"), path("pack/marker.so"));
  expect_folder_refused({"marker.so is a link"});
}

TEST_F(PackRefusal, TheSignatureOfAnotherPack) {
  publish("pack");
  publish("newer", {.version = "1.1"});
  write("pack/pack.yaml.minisig", read("newer/pack.yaml.minisig"));
  expect_folder_refused({"changed or swapped"});
}

TEST_F(PackRefusal, AStrangersSignatureUnderATrustedKeysId) {
  publish("pack");
  packs::DetachedSignature forged = other_key_.sign(read("pack/pack.yaml"), "a test");
  forged.key = key_.public_key().id;
  write("pack/pack.yaml.minisig", forged.file_text());
  expect_folder_refused({"the signature is not that of platform"});
}

TEST_F(PackRefusal, NoSignatureWithTheCommandThatMakesOne) {
  publish("pack");
  fs::remove(path("pack/pack.yaml.minisig"));
  EXPECT_THAT(user({"inspect", "./pack"}), Exits(0, "with no trusted signature", "marker 1.0.0", "warning:"));
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(2, "ssl-run pack sign pack --key"));
  expect_folder_refused({"it is not signed"});
}

TEST_F(PackRefusal, AnUnknownKeyWithTheCommandThatTrustsIt) {
  publish("pack", {}, other_key_);
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(2, "ssl-run trust add"));
  expect_folder_refused({"key " + packs::spelt(other_key_.public_key().id) + ", which you do not trust"});
}

TEST_F(PackRefusal, AKeyThatIsNoLongerTrusted) {
  publish_and_install();
  EXPECT_THAT(user({"trust", "remove", "platform"}), Exits(0));
  expect_refused("team", {"which you do not trust"});
}

TEST_F(PackRefusal, ARevokedKeyWithTheReason) {
  publish("pack");
  EXPECT_THAT(user({"trust", "revoke", "platform", "--reason", "left on a train: #12"}), Exits(0));
  expect_folder_refused({"reason: left on a train: #12", "is revoked"});

  // Neither forgetting the key, nor adding it again under any ID, lifts that.
  publish("pack");
  EXPECT_THAT(user({"trust", "remove", "platform"}), Exits(0));
  expect_refused("./pack", {"left on a train"});
  packs::PublicKey disguised = key_.public_key();
  disguised.id[0] ^= 1;
  for (const std::string& key : {std::string("platform.pub"), disguised.line()})
    EXPECT_THAT(user({"trust", "add", key}), Exits(2, "left on a train"));

  EXPECT_THAT(user({"trust", "revoke", "platform.pub", "--undo"}), Exits(0));
  EXPECT_THAT(user({"trust", "add", "platform.pub"}), Exits(0));
  EXPECT_THAT(check({"--plugins", "./pack"}), Exits(0));
}

TEST_F(PackRefusal, ARevokedVersionAndNoOther) {
  publish("pack");
  EXPECT_THAT(user({"trust", "revoke", "team@1.0"}), Exits(2, "--reason is missing"));
  EXPECT_THAT(user({"trust", "revoke", "team@1.0", "--reason", "it drops checkpoints"}), Exits(0));
  EXPECT_THAT(user({"trust", "list"}), Exits(0, "team@1.0: it drops checkpoints"));
  expect_folder_refused({"reason: it drops checkpoints", "version 1.0 is revoked"});
  publish_and_install({.version = "1.1"});
  EXPECT_THAT(user({"trust", "revoke", "team@1.1.0", "--reason", "a slip"}),
              Exits(0, "warning: team@1.1.0 is not installed; installed packs: team@1.1"));
  EXPECT_THAT(check({"--plugins", "team"}), Exits(0));
}

TEST_F(PackRefusal, AValidPackInTheFolderOfAnotherNameOrVersion) {
  publish("home/packs/team@1.0", {.name = "sandbox"});
  expect_refused("team", {"it holds sandbox@1.0, expected team@1.0"});
  publish("home/packs/team@1.0", {.version = "0.9"});
  expect_refused("team", {"it holds team@0.9, expected team@1.0"});
  publish("pack", {.name = "sandbox"});
  EXPECT_THAT(user({"pack", "install", "pack", "--expect", "team"}), Exits(2, "it holds sandbox@1.0, expected team"));
}

TEST_F(PackRefusal, ATrustedKeyThatUsesAnothersName) {
  publish("pack", {}, other_key_);
  EXPECT_THAT(user({"trust", "add", "other.pub", "--for", "sandbox"}), Exits(0));
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0, "for sandbox"));
  expect_folder_refused({"trusted only for sandbox"});

  publish("pack", {}, other_key_);
  EXPECT_THAT(user({"trust", "remove", "other"}), Exits(0));
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0, "for any pack"));
  EXPECT_THAT(user({"trust", "add", "platform.pub", "--for", "team"}), Exits(0));
  expect_folder_refused({"that name belongs to platform"});
}

TEST_F(PackRefusal, ANewVersionByAnotherSignerUntilTheNameIsGivenToThem) {
  publish_and_install();
  publish("pack", {.version = "9"}, other_key_);
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  EXPECT_THAT(user({"pack", "install", "pack"}),
              Exits(2, "the installed team@1.0 is signed by platform", "--for team"));
  EXPECT_THAT(user({"trust", "add", "other.pub", "--for", "team"}), Exits(0));
  EXPECT_THAT(user({"pack", "install", "pack"}), Exits(0));
}

TEST_F(PackRefusal, AnotherPlatformANewerGlibcOrANewerAbi) {
  publish("pack", {.edit = [](packs::Index& index) { index.platform = "linux-riscv64"; }});
  expect_folder_refused({"it is built for linux-riscv64"});
  publish("pack", {.edit = [](packs::Index& index) { index.glibc = "2.100"; }});
  expect_folder_refused({"it needs glibc 2.100"});
  publish("pack", {.edit = [](packs::Index& index) { index.abi = 99; }});
  expect_folder_refused({"it needs hook ABI 99"});
}

TEST_F(PackRefusal, ALibraryThatWouldBringInAnUnsignedOne) {
  for (const char* hook : {"marker_needs", "marker_filter", "marker_auxiliary"}) {
    publish("pack", {.hooks = {hook, "second"}});
    expect_folder_refused({"'libneighbour.so.1'", "which no signature covers"});
    EXPECT_THAT(user({"pack", "build", "--name", "a", "--version", "1", "--to", "a", support::test_hook(hook)}),
                Exits(2, "which no signature covers"));
  }
  EXPECT_FALSE(any_hook_ran());
}

TEST_F(PackRefusal, ThatAlsoAsAnAuditorOrWhereNoSectionHeaderTellsOfIt) {
  std::string stripped = read(support::test_hook("marker_needs"));
  stripped.replace(offsetof(Elf64_Ehdr, e_shnum), 2, 2, '\0');
  // Not every linker can name an auditor.
  const auto tag = [](const int64_t& value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  std::string audited = read(support::test_hook("marker_filter"));
  audited.replace(audited.find(tag(DT_FILTER)), sizeof(int64_t), tag(DT_DEPAUDIT));
  for (const std::string& bytes : {stripped, audited}) {
    publish_with("pack", "marker", bytes);
    expect_folder_refused({"'libneighbour.so.1'"});
  }
}

TEST_F(PackRefusal, NoSearchPathCanOfferAFalseSystemLibrary) {
  // Loose, the hook's own path leads the loader to it.
  EXPECT_THAT(brief({"--plugins", support::test_hook("marker_runpath"), "--out", "loose"}), Exits(0));
  if (!fs::remove(path("neighbour-ran"))) GTEST_SKIP() << "this LibTorch loads the real libutil itself";
  publish_and_install({.hooks = {"marker_runpath"}});
  EXPECT_THAT(brief({"--plugins", "team"}, {"LD_LIBRARY_PATH=" + support::build_path("tests/hook-files/neighbours")}),
              Exits(0));
  EXPECT_FALSE(exists("neighbour-ran"));
}

}  // namespace
}  // namespace pack_tests
