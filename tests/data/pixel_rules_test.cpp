// The keys that say how alpha, pages, missing pixels and deep values are read.
#include "tests/data/samples.hpp"

namespace support {
namespace {

class PixelKeys : public Images {
 protected:
  reference::Picture read_with(const std::string& file, const Words& sets) const {
    write("one/image", sample(file));
    return decoded(*open("one", sets), 0);
  }

  void expect_16_bit_ramp(const std::string& name, const Words& sets, int64_t channels, int64_t stored) const {
    const auto ramp = reference::Picture::of(18, 19, channels, [&](int64_t y, int64_t x, int64_t channel) {
      return static_cast<double>(1000 + (3 * ((((y * 19) + x) * stored) + channel))) / 65535;
    });
    EXPECT_LT(reference::distance(read_with("scientific/" + name + ".tif", sets), ramp).most, 1e-7) << name;
  }
};

TEST_F(PixelKeys, KeepOrDropAlphaInEveryFormat) {
  expect_16_bit_ramp("four-bands", {"data.alpha=keep"}, 4, 4);
  expect_16_bit_ramp("four-bands", {"data.alpha=drop"}, 3, 4);
  for (const std::string name : {"fields.bmp", "palette.png", "plain.png", "plain.tif", "plain.webp"}) {
    const std::string file = "encodings/veiled-" + name;
    const reference::Picture kept = read_with(file, {"data.alpha=keep"});
    ASSERT_EQ(kept.channels, 4) << name;
    EXPECT_NEAR(kept.at(0, 8, 3), 1.0 / 3, 0.01) << name;
    EXPECT_NEAR(255 * read_with(file, {"data.alpha=drop"}).at(0, 8, 0), 100, 1) << name;
    EXPECT_EQ(read_with(file, {"data.alpha=white"}).values, read_with(file, {}).values) << name;
  }
}

TEST_F(PixelKeys, MakeChannelsOfPagesButNotOfMasksOrOverviews) {
  expect_16_bit_ramp("imagej", {}, 1, 3);
  expect_16_bit_ramp("imagej", {"data.pages=channels"}, 3, 3);
  expect_16_bit_ramp("overviews", {"data.pages=channels"}, 1, 1);
}

TEST_F(PixelKeys, FillPixelsWithoutData) {
  const auto corner = [&](const std::string& name, const Words& sets = {}) {
    const reference::Picture picture = read_with("scientific/" + name + ".tif", sets);
    EXPECT_GT(picture.values[2], picture.values[1]) << name;
    return picture.values[0];
  };
  for (const char* name : {"no-data-float", "no-data-double", "no-data-int16"}) {
    EXPECT_EQ(corner(name), 0) << name;
    EXPECT_EQ(corner(name, {"data.no_data.fill=-2.5"}), -2.5) << name;
  }
  EXPECT_EQ(corner("no-data-int16", {"data.no_data.fill=keep"}), -9999);
  EXPECT_EQ(corner("no-data-uint16"), 1);
  EXPECT_EQ(corner("no-data-uint16", {"data.no_data.fill=0"}), 0);
  EXPECT_EQ(corner("int16", {"data.no_data.value=-1000"}), 0);
  EXPECT_THAT([&] { corner("undeclared"); },
              testing::ThrowsMessage<core::BadImage>(testing::HasSubstr("data.no_data.fill")));
  EXPECT_EQ(corner("undeclared", {"data.no_data.fill=7"}), 7);
}

TEST_F(PixelKeys, MapTheRangeOfAllButBytes) {
  const Words range = {"data.range=[5, 16]"};
  EXPECT_THAT(read_with("scientific/12-bit.tif", range).values[2], testing::DoubleNear(2, 1e-6));
  EXPECT_EQ(read_with("encodings/grey-plain.png", range).values, read_with("encodings/grey-plain.png", {}).values);
  EXPECT_THAT(ssl_run({"check", "run.yaml", "--set", "data.range=[9, 9]"}), Exits(2, "data.range does not rise"));
}

TEST_F(PixelKeys, ApplyToAPackedFileAsToItsSource) {
  write("one/image", sample("scientific/imagej.tif"));
  EXPECT_THAT(ssl_run({"data", "pack", "one", "--to", "one.images"}), Exits(0));
  EXPECT_EQ(decoded(*open("one.images", {"data.pages=channels"}), 0).channels, 3);
}

TEST_F(PixelKeys, AreStoredOnlyIfTheyAreSet) {
  EXPECT_THAT(core::names_of(reference::settings_with("flip").written["data"].children, &core::Node::key),
              testing::ElementsAre("train", "image_size", "channels", "workers", "on_bad_image", "eval_crop"));
}

}  // namespace
}  // namespace support
