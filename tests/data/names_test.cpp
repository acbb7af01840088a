// The names of classes and files: their Unicode forms, their dots, and what of them reaches a terminal.
#include "tests/data/samples.hpp"

namespace support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Spellings : public Images {
 protected:
  Json scanned(const std::string& data) const {
    return core::parse_json(ssl_run({"data", "scan", data, "--json"}).out);
  }

  // Three samples, named PREFIX + N + SUFFIX.
  void write_shard(const std::string& prefix, const std::string& suffix) const {
    for (int i = 0; i < 3; ++i) {
      const std::string stem = fs::path("in") / prefix += std::to_string(i) + suffix;
      write(stem + ".png", numbered_png(i));
      write(stem + ".cls", std::to_string(i));
    }
    shell("tar --sort=name -cf s.tar -C in .");
  }
};

TEST_F(Spellings, ThatDifferOnlyInUnicodeFormAreOneClass) {
  write_classes("mixed", {"caf\u00e9", "cafe\u0301", "\ud55c", "\u1112\u1161\u11ab", "tea"}, 4);
  const Json classes = scanned("mixed")["classes"];
  ASSERT_EQ(classes.size(), 3);
  EXPECT_EQ(classes[0]["images"], 8);
  write_classes("held-out", {"caf\u00e9", "\ud55c"}, 2);
  EXPECT_THAT(ssl_run({"check", "run.yaml", "--set", "data.train=mixed", "--set", "data.test=held-out"}), Exits(0));
}

TEST_F(Spellings, ThatLookAlikeStayApartWithAWarning) {
  int number = 0;
  for (const Words& classes :
       {Words{"cat", "Cat"}, {"\u00e9meu", "\u00c9meu"}, {"cat", "cat\u200b"}, {"cat", "cat "}}) {
    const std::string folder = "set" + std::to_string(number++);
    write_classes(folder, classes, 12);
    EXPECT_THAT(ssl_run({"check", "run.yaml", "--set", "data.train=" + folder, "--set", "data.test=" + folder}),
                Exits(0, "warning", "are scored as two classes"));
  }
  write_classes("letters", {"a", "A", "\u00e9", "\u00c9", "resume", "r\u00e9sum\u00e9"}, 1);
  EXPECT_THAT(scanned("letters")["warnings"], IsEmpty());
}

TEST_F(Spellings, WithDotsKeepTheirLabelsInAShard) {
  write_shard("", " v2.0");
  EXPECT_THAT(listing(*open("s.tar")),
              ElementsAre("s.tar#./0 v2.0.png=0", "s.tar#./1 v2.0.png=1", "s.tar#./2 v2.0.png=2"));
}

TEST_F(Spellings, ThatAgreeUpToTheFirstDotAreOneSampleUnlessAKeySaysOtherwise) {
  write_shard("scan.", "");
  EXPECT_THAT(ssl_run({"check", "run.yaml", "--set", "data.train=s.tar", "--set", "eval=off"}),
              Exits(2, "has only 1 image", "leaves out 2 images", "data.sample_name to last_dot"));
  EXPECT_THAT(open("s.tar", {"data.sample_name=first_dot"})->contents().doubts, IsEmpty());
  EXPECT_THAT(listing(*open("s.tar", {"data.sample_name=last_dot"})),
              ElementsAre("s.tar#./scan.0.png=0", "s.tar#./scan.1.png=1", "s.tar#./scan.2.png=2"));
}

TEST_F(Spellings, OfLabelsThatLieApartFromTheirImagesAreToldHowToSort) {
  write_shard("", "");
  shell("cd in; tar -cf ../apart.tar *.png *.cls");
  EXPECT_THAT(open("apart.tar")->contents().labels.fix, HasSubstr("--sort=name"));
}

TEST_F(Spellings, CannotSteerTheTerminal) {
  const std::string name = "in/\u00e9\u009b\u202e\u202c\u2066\u2069\u2028\x7f.png";
  write("in/a.png", numbered_png(0));
  write(name, "");
  write("in/z\x9b.png", "");
  const std::string escaped =
      "\u00e9"
      R"(\u009b\u202e\u202c\u2066\u2069\u2028)";
  EXPECT_THAT(ssl_run({"data", "scan", "in"}), Exits(1, escaped + R"(\x7f.png)", R"(z\x9b.png)"));
  EXPECT_THAT(ssl_run({"check", "run.yaml", "--set", "data.train=in"}), Exits(2, escaped));
  EXPECT_THAT(ssl_run({"data", "scan", "in", "--json"}), Exits(1, escaped + R"(\u007f.png)"));
  EXPECT_EQ(scanned("in")["bad"].back()["path"], name);
}

}  // namespace
}  // namespace support
