// The bytes of packs, keys and signatures.
#include "tests/fuzz/mutation.hpp"
#include "tests/packs/targets.hpp"
#include "tests/packs/team.hpp"

namespace pack_tests {
namespace {

class PackFormat : public Team {
 protected:
  const std::string frozen_ = SSLRUN_SOURCE_DIR "/tests/packs/v1/frozen";
};

TEST_F(PackFormat, APackOfFormatOneStillVerifiesAndTrains) {
  EXPECT_THAT(user({"trust", "add", frozen_ + ".pub"}), Exits(0));
  if (packs::this_platform() != "linux-x86_64") {
    EXPECT_THAT(user({"pack", "install", frozen_}), Exits(2, "built for linux-x86_64"));
    return;
  }
  EXPECT_THAT(user({"pack", "install", frozen_, "--expect",
                    "frozen@1.0.0@sha256:84a461b384e9e18fd22a55ade7f741a36f8802e36f067ff9b4816688574ad288"}),
              Exits(0));
  EXPECT_THAT(brief({"--plugins", "frozen"}), Exits(0, "stopped after 1 step", "past the limit of 0.001"));
}

TEST_F(PackFormat, ANewerFormatAsksForAnUpgradeAndAnUnknownKeyIsRefused) {
  publish("pack");
  const std::string index = read("pack/pack.yaml");
  for (const auto& [text, words] :
       {std::pair{"format: 4\nshards: 3\n", "upgrade ssl-run"}, {"format: 1\nshards: 3\n", "shards is not a key"}}) {
    write("pack/pack.yaml", text + index.substr(index.find("name:")));
    write("pack/pack.yaml.minisig", key_.sign(read("pack/pack.yaml"), "a test").file_text());
    EXPECT_THAT(user({"pack", "verify", "pack"}), Exits(2, words));
  }
}

TEST_F(PackFormat, ASignedNameCannotLeadOutOfTheStore) {
  for (const Recipe& recipe : {Recipe{.name = "../out"}, {.version = "1/../../out"}, {.edit = [](packs::Index& index) {
                                 index.hooks[0].name = "../marker";
                               }}}) {
    publish("pack", recipe);
    EXPECT_THAT(user({"pack", "install", "pack"}), Exits(2, "pack.yaml:", "../"));
  }
  EXPECT_EQ(list("home"), (Words{".lock", "trust.yaml"}));
}

TEST_F(PackFormat, AKeyAndASignatureSurviveMailAndEditors) {
  publish("pack", {}, other_key_);
  for (const char* file : {"other.pub", "pack/pack.yaml.minisig"}) {
    std::string saved = "\xef\xbb\xbf";
    for (const char letter : read(file)) saved += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
    write(file, saved);
  }
  EXPECT_THAT(user({"trust", "add", "other.pub"}), Exits(0));
  EXPECT_THAT(user({"pack", "verify", "pack"}), Exits(0, "signed by other"));
}

TEST_F(PackFormat, AnyBytesAreASignatureOrAKeyOrAreRefused) {
  for (const std::string& sound : {read(frozen_ + "/pack.yaml.minisig"), read(frozen_ + ".pub"), key_.file_text("")})
    fuzz::survives_mutation(fuzz::signature, sound);
}

TEST_F(PackFormat, AnyBytesAreAnIndexOrAPolicyOrAreRefused) {
  fuzz::survives_mutation(fuzz::pack, "i" + read(frozen_ + "/pack.yaml"));
  fuzz::survives_mutation(fuzz::pack, "i" + read(SSLRUN_SOURCE_DIR "/tests/packs/v2/recipes/pack.yaml"));
  fuzz::survives_mutation(fuzz::pack,
                          "p" + read("home/trust.yaml") + "required: [team/audit]\nfixed: {audit: {except: [a]}}\n");
}

TEST_F(PackFormat, AnyBytesAreTheSignedPackOrAreRefused) {
  if (packs::this_platform() != "linux-x86_64") GTEST_SKIP() << "the frozen pack is for another platform";
  ASSERT_THAT(support::run({"tar", "-cf", "pack.tar", "-C", frozen_, "."}, path()), Exits(0));
  fuzz::survives_mutation(fuzz::pack, "a" + read("pack.tar"));
}

}  // namespace
}  // namespace pack_tests
