// Start-up says what it assumed of the pixels, and following its advice ends the doubt.
#include "core/data/random.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

class PixelDoubts : public Images {
 protected:
  Finished check_with(const Words& sets) const {
    Words command = {"check", "data.yaml"};
    write("data.yaml", "train: {batch_size: 2}\neval: {knn: {k: 1}}\ndata: {train: in, test: in}");
    for (const std::string& each : sets) command = command + Words{"--set", each};
    return ssl_run(command);
  }

  void expect_no_doubt(const Words& sets) const {
    const Finished checked = check_with(sets);
    EXPECT_THAT(checked, Exits(0));
    EXPECT_THAT(checked.out + checked.err, testing::Not(testing::HasSubstr("warning: data.t")));
  }

  // The data.range that a warning gives.
  std::string advised_range(const Words& sets, const std::string& warning) const {
    const Finished checked = check_with(sets);
    EXPECT_THAT(checked, Exits(0, "warning", warning, "data.range=["));
    const std::string text = checked.out + checked.err;
    const size_t start = std::min(text.size(), text.find("data.range=["));
    return text.substr(start, text.find(']', start) + 1 - start);
  }

  void write_copies(const std::string& file) const {
    for (const char* name : {"in/a/0", "in/a/1", "in/b/2", "in/b/3"}) write(name, sample(file));
  }

  // The same labelled noise each time, from `least` to `most`.
  template <class T>
  void write_noise(const std::string& name, const std::string& type, double least, double most) const {
    core::Random random{1};
    std::vector<T> values(4 * 12 * 12);
    for (T& value : values)
      value = static_cast<T>(least + ((most - least) * static_cast<double>(random.below(256)) / 255));
    write(name + ".npy",
          npy(type, "(4, 12, 12)", {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}));
    write(name + "_labels.npy", npy("|u1", "(4,)", "\1\2\1\2"));
  }
};

TEST_F(PixelDoubts, AreNotRaisedByOrdinaryImages) {
  expect_no_doubt({"data.train=train-images-idx3-ubyte", "data.test=test-images-idx3-ubyte"});
  for (const char* name : {"colour-plain.jpg", "colour-16-alpha.png", "colour-floats.tif"}) {
    write_copies(std::string("encodings/") + name);
    expect_no_doubt({});
  }
}

TEST_F(PixelDoubts, NameTheKeyForABandThatIsTakenAsAlpha) {
  write_copies("scientific/four-bands.tif");
  EXPECT_THAT(check_with({}), Exits(0, "warning: data.train: in 4 of 4 images", "data.alpha to keep"));
  EXPECT_THAT(ssl_run({"data", "scan", "in", "--json"}), Exits(0, "warnings", "data.alpha"));
  EXPECT_THAT(check_with({"data.channels=4"}), Exits(2, "set data.alpha to keep"));
  expect_no_doubt({"data.channels=4", "data.alpha=keep", "data.range=[0, 5000]"});
  write("in/b/4", numbered_png(4));
  EXPECT_THAT(check_with({}), Exits(0, "in 4 of 5 images", "data.alpha to drop"));
}

TEST_F(PixelDoubts, NameTheKeyForPagesThatArePassedOver) {
  write_copies("scientific/imagej.tif");
  EXPECT_THAT(check_with({}), Exits(0, "only the first of 3 pages", "data.pages to channels"));
  EXPECT_THAT(ssl_run({"data", "scan", "in"}), Exits(0, "only the first of 3 pages"));
  for (const char* choice : {"data.pages=first", "data.pages=channels"})
    expect_no_doubt({choice, "data.range=[0, 5000]"});
  write_copies("scientific/overviews.tif");
  expect_no_doubt({"data.range=[1000, 2000]"});
}

TEST_F(PixelDoubts, NameTheKeyForPixelsWithoutData) {
  write_copies("scientific/no-data-int16.tif");
  EXPECT_THAT(check_with({}), Exits(0, "no-data value, -9999, and become 0", "data.no_data.fill"));
  expect_no_doubt({"data.no_data.fill=0", "data.range=[0, 341]"});
  write_copies("scientific/no-data-uint16.tif");
  EXPECT_THAT(check_with({}), Exits(0, "no-data value, 65535, and are used as they are"));
}

TEST_F(PixelDoubts, BecomeARefusalIfNoImageCanBeDecoded) {
  write_copies("scientific/undeclared.tif");
  EXPECT_THAT(check_with({}), Exits(2, "in/a/0 has values that are too large", "data.no_data.fill"));
  expect_no_doubt({"data.no_data.fill=0", "data.range=[0, 341]"});
}

TEST_F(PixelDoubts, GiveARangeForValuesThatNormalizeDoesNotSuit) {
  write_noise<uint16_t>("dim", "<u2", 100, 355);
  write_noise<uint16_t>("twelve", "<u2", 0, 4095);
  write_noise<float>("faint", "<f4", 1e-9, 3e-9);
  write_noise<float>("kelvin", "<f4", 270, 271);
  write_noise<float>("hounsfield", "<f4", -1000, 3000);
  for (const std::string name : {"dim", "twelve", "faint", "kelvin", "hounsfield"}) {
    const Words data = {"data.train=" + name + ".npy", "data.test=" + name + ".npy"};
    expect_no_doubt(data + Words{advised_range(data, "after normalize")});
  }
  expect_no_doubt({"data.train=dim.npy", "data.test=dim.npy",
                   "method.views=[{repeat: 2, operations: [{normalize: {mean: 0.0035, std: 0.0011}}]}]"});
}

TEST_F(PixelDoubts, GiveARangeForATestSetOnAnotherScale) {
  write_noise<uint8_t>("bytes", "|u1", 0, 255);
  write_noise<float>("cast", "<f4", 0, 255);
  write_noise<float>("centred", "<f4", -1, 1);
  write_noise<uint16_t>("widened", "<u2", 0, 255);
  for (const std::string name : {"cast", "centred", "widened"}) {
    for (const Words& data : {Words{"data.train=bytes.npy", "data.test=" + name + ".npy"},
                              Words{"data.train=" + name + ".npy", "data.test=bytes.npy"}}) {
      const std::string range = advised_range(data, "different scales");
      EXPECT_EQ(range, name == "centred" ? "data.range=[-1,1]" : "data.range=[0,255]");
      expect_no_doubt(data + Words{range});
    }
  }
  EXPECT_THAT(check_with({"data.train=centred.npy", "data.test=cast.npy"}),
              Exits(0, "Store all images on one scale\n"));
}

}  // namespace
}  // namespace support
