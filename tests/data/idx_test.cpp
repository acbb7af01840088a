#include "tests/support/workspace.hpp"

namespace support {
namespace {

using Idx = Workspace;

const std::string kImages = "train-images-idx3-ubyte";

TEST_F(Idx, GivesTheSameRunHoweverItIsPacked) {
  EXPECT_THAT(train({"--no-rehearsal"}), Exits(0));
  const std::string plain = read(kImages);
  write(kImages, gzipped(plain));
  write("train-labels-idx1-ubyte.gz", gzipped(read("train-labels-idx1-ubyte")));
  fs::remove(path("train-labels-idx1-ubyte"));
  EXPECT_THAT(train({"--no-rehearsal"}, "packed"), Exits(0));
  write(kImages, gzipped(plain.substr(0, 10)) + gzipped(plain.substr(10)));
  EXPECT_THAT(train({"--no-rehearsal"}, "members"), Exits(0));
  EXPECT_EQ(fingerprint("packed"), fingerprint());
  EXPECT_EQ(fingerprint("members"), fingerprint());
}

TEST_F(Idx, ThatIsCutOffIsRefusedByCheckAlready) {
  const std::string plain = read(kImages);
  for (const std::string& whole : {plain, gzipped(plain)}) {
    for (const size_t size : {size_t{9}, whole.size() / 2, whole.size() - 1}) {
      write(kImages, whole.substr(0, size));
      EXPECT_THAT(ssl_run({"check", "run.yaml"}),
                  Exits(2, "run.yaml:1: data.train: " + kImages + " is cut off", "fix: download"))
          << size;
    }
  }
}

TEST_F(Idx, ThatIsDamagedInsideIsRefusedBeforeTraining) {
  std::string packed = gzipped(read(kImages));
  packed[packed.size() - 100] ^= 0x10;
  write(kImages, packed);
  EXPECT_THAT(train(), Exits(2, "data.train: " + kImages + " is "));
  EXPECT_FALSE(exists("out"));
}

TEST_F(Idx, OfAnotherKindOrAnAbsurdSizeIsRefused) {
  EXPECT_THAT(train({"--set", "data.train=train-labels-idx1-ubyte"}), Exits(2, "is a file of labels"));
  EXPECT_THAT(train({"--set", "data.train=run.yaml"}), Exits(2, "run.yaml is of no known kind"));
  EXPECT_THAT(train({"--set", "data.train=fashion-mnist:trian"}), Exits(2, "closest: fashion-mnist:train"));
  write(kImages, idx({64, 1 << 30, 12}, ""));
  EXPECT_THAT(train(), Exits(2, "expected extents from 1 up to the limits"));
  write(kImages, gzipped(idx({1 << 20, 1000, 1000}, "")));
  EXPECT_THAT(train(), Exits(2, "past the limit of 17179869184"));
}

TEST_F(Idx, WithoutLabelsTrainsButIsNotEvaluated) {
  write("train-labels-idx1-ubyte", idx({3}, "abc"));
  EXPECT_THAT(train(), Exits(2, "has 3 labels, expected 64"));
  fs::remove(path("train-labels-idx1-ubyte"));
  EXPECT_THAT(train(), Exits(2, "has no labels, which evaluation needs: there is no train-labels-idx1-ubyte"));
  EXPECT_THAT(train({"--set", "eval=off"}), Exits(0));
}

}  // namespace
}  // namespace support
