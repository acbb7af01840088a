// A bad image costs no trained step, and the run goes on once it is mended or skipped.
#include "tests/data/samples.hpp"
#include "tests/support/cues.hpp"

namespace support {
namespace {

// Training reaches the cut-off file in the middle of its first epoch, of 10 steps.
class CutOffImage : public Images, public testing::WithParamInterface<int> {
 protected:
  CutOffImage() {
    write_classes("photos", {"cat"}, 160);
    write(kFile, read(kFile).substr(0, 300));
  }

  static Words flags() {
    return {"--set", "data.train=photos", "--set",   "data.test=",
            "--set", "eval=off",          "--ranks", std::to_string(GetParam())};
  }

  static constexpr const char* kFile = "photos/cat/71.png";
};

TEST_P(CutOffImage, EndsTheRunSavedAndOnceMendedLeavesNoTrace) {
  ASSERT_THAT(train(flags()), Exits(1, "71.png is cut off", "run the same command"));
  const std::string step = summary()["steps"].dump();
  EXPECT_THAT(list("out/checkpoints"), testing::ElementsAre("last", "step-" + step));
  write(kFile, numbered_png(71));
  EXPECT_THAT(train(flags()), Exits(0, "a few of them have other contents", "resuming after step " + step));
  EXPECT_THAT(train(flags(), "unbroken"), Exits(0));
  EXPECT_EQ(fingerprint(), fingerprint("unbroken"));
}

INSTANTIATE_TEST_SUITE_P(Ranks, CutOffImage, testing::Values(1, 2), testing::PrintToStringParamName());

class BadImages : public Images {
 protected:
  BadImages() { write_classes("photos", {"cat"}, 160); }

  static Words on(const std::string& data) {
    return {"--set", "data.train=" + data, "--set", "data.test=", "--set", "eval=off"};
  }
};

TEST_F(BadImages, AreNamedBeforeTrainingReachesThem) {
  write("photos/cat/71.png", numbered_png(71).substr(0, 300));
  Process process(train_command(on("photos") + cues("on_start 0 wait")), path());
  process.wait_until([&] { return process.err().find("71.png is cut off; mend it now") != std::string::npos; });
  write("photos/cat/71.png", numbered_png(71));
  write("out/go", "");
  EXPECT_EQ(process.wait().status, 0);
}

TEST_F(BadImages, CanBeSkippedFromWhereTheRunFailed) {
  write("photos/cat/71.png", numbered_png(71).substr(0, 300));
  ASSERT_THAT(train(on("photos")), Exits(1, "set data.on_bad_image to skip", "--resume auto"));
  EXPECT_THAT(train(on("photos") + Words{"--set", "data.on_bad_image=skip", "--resume", "auto"}),
              Exits(0, "resuming after step"));
}

TEST_F(BadImages, AreNoExcuseForOtherImagesOfTheSameNames) {
  ASSERT_THAT(train(on("photos") + cues("on_step 2 term")), Exits(75));
  for (int number = 10; number < 170; ++number)
    write("photos/cat/" + std::to_string(number) + ".png", numbered_png(number + 500));
  EXPECT_THAT(train(on("photos") + cues("on_step 2 term")), Exits(2, "holds a run on other images"));
}

TEST_F(BadImages, ThatAreNearlyAllMissingAreSkippedWithAWarning) {
  std::string lines;
  for (int line = 0; line < 400; ++line)
    lines += line % 100 == 0 ? "photos/cat/10.png\n" : std::to_string(line) + ".png\n";
  write("list.txt", lines);
  EXPECT_THAT(train(on("list.txt") + Words{"--set", "data.on_bad_image=skip"}),
              Exits(0, "396 of its 400 images are missing"));
}

}  // namespace
}  // namespace support
