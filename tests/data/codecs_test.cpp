// Image files from other people's encoders, which files/make.py names, and what can be wrong with them.
#include <zlib.h>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/views/render.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

using namespace std::string_literals;
using core::BadImage;
using core::Box;
using reference::Picture;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Codecs = Images;

double expected_level(const std::string& kind, int64_t y, int64_t x, int64_t channel) {
  const std::array<int64_t, 3> colour = {40 + (60 * (x / 8)), 50 + (70 * (y / 8)), 200};
  const double grey = std::round(static_cast<double>((299 * colour[0]) + (587 * colour[1]) + (114 * colour[2])) / 1000);
  const int64_t thirds_opaque = x / 8;
  if (kind == "grey") return grey;
  if (kind == "bilevel") return grey > 140 ? 255 : 0;
  return kind == "veiled" ? 255 - (static_cast<double>(thirds_opaque * (255 - colour.at(channel))) / 3)
                          : static_cast<double>(colour.at(channel));
}

std::string with_orientation(const std::string& jpeg, int orientation) {
  return jpeg.substr(0, 2) +
         "\xff\xe1\0\x22"
         "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
         static_cast<char>(orientation) + std::string(6, 0) + jpeg.substr(2);
}

Picture view_from(const core::ImageRegion& region, const Box& crop, int64_t size) {
  const core::PlanarImage image = core::render(region, {crop}, size, 3);
  return Picture::of(size, size, 3,
                     [&](int64_t y, int64_t x, int64_t channel) { return image.plane(channel)[(y * size) + x]; });
}

TEST_F(Codecs, GiveTheSameUprightPictureInEveryEncodingAndUnderAnyExtension) {
  for (const fs::path& file : fs::directory_iterator(sample_path("encodings"))) {
    const std::string bytes = core::read_file(file, SIZE_MAX);
    write("all/" + file.filename().string() + (file.extension() == ".jpg" ? ".PNG" : ".jpg"), bytes);
    write("all/" + file.filename().string() + ".dat", bytes);
  }
  const auto data = open("all");
  ASSERT_EQ(data->size(), 2 * 64);
  for (int64_t index = 0; index < data->size(); ++index) {
    const std::string name = data->name(index);
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const Picture found = decoded(*data, index);
    const Picture expected = Picture::of(20, 27, found.channels, [&](int64_t y, int64_t x, int64_t channel) {
      return expected_level(name.substr(0, name.find('-')), y, x, channel) / 255;
    });
    EXPECT_EQ(found.channels, (has("grey") || has("bilevel")) && !has("webp") ? 1 : 3) << name;
    const auto [most, mean] = reference::distance(found, expected);
    EXPECT_LE(255 * (has("lossy") ? mean : most), has("lossy")                 ? 4
                                                  : has(".jpg.") || has("565") ? 8
                                                  : has("veiled")              ? 1
                                                                               : 1e-3)
        << name;
  }
}

TEST_F(Codecs, KeepMoreThanEightBits) {
  for (const char* name : {"colour-16.png", "colour-16-alpha.png", "colour-16.tif", "grey-16.png", "grey-16.tif"})
    EXPECT_EQ(core::ImageReader({sample("encodings/"s + name)}).shape().depth, core::Depth::kU16) << name;
  EXPECT_EQ(core::ImageReader({sample("encodings/colour-floats.tif")}).shape().depth, core::Depth::kF32);
  EXPECT_EQ(decoded({sample("faint-16.png")}).values, (std::vector{1 / 65535.0, 258 / 65535.0}));
}

TEST_F(Codecs, FindThatHalfAFileIsBadWhicheverPartIsWanted) {
  for (const fs::path& file : fs::directory_iterator(sample_path("encodings"))) {
    const std::string whole = core::read_file(file, SIZE_MAX);
    for (const size_t size : {size_t{20}, whole.size() / 2})
      EXPECT_THROW(decoded({whole.substr(0, size)}), BadImage) << file << size;
  }
  const std::string waves = sample("waves.jpg");
  core::DecodeBuffers buffers;
  EXPECT_THAT([&] { core::ImageReader({waves.substr(0, waves.size() - 200)}).read({0, 0, 4, 4}, 1, buffers); },
              ThrowsMessage<BadImage>("is cut off"s));
}

TEST_F(Codecs, TakeAJpegThatLacksOnlyItsEndMarkerOrHasMoreAfterIt) {
  const std::string waves = sample("waves.jpg");
  const Picture whole = decoded({waves});
  EXPECT_EQ(decoded({waves.substr(0, waves.size() - 2)}).values, whole.values);
  EXPECT_EQ(decoded({waves + "a phone's video"}).values, whole.values);
  EXPECT_THAT([&] { decoded({waves.substr(0, waves.size() / 2) + "\xff\xd9"}); },
              ThrowsMessage<BadImage>(HasSubstr("cannot be decoded")));
}

TEST_F(Codecs, RefuseAnImagePastThePixelLimitByItsHeader) {
  std::string jpeg = sample("waves.jpg");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\0\xf0\0"s);
  std::string bmp = sample("encodings/colour-runs.bmp").replace(18, 8, "\0\xf0\0\0\0\xf0\0\0"s);
  std::string png = sample("encodings/colour-plain.png").replace(16, 8, "\0\0\xf0\0\0\0\xf0\0"s);
  const uLong crc = crc32(0, reinterpret_cast<const Bytef*>(&png[12]), 17);
  for (int i = 0; i < 4; ++i) png[29 + i] = static_cast<char>(crc >> (24 - (8 * i)));
  for (const std::string& bytes : {jpeg, bmp, png}) {
    EXPECT_THAT([&] { core::ImageReader({bytes}).shape(); },
                ThrowsMessage<BadImage>("has 61440x61440 pixels, past the limit of 268435456"s));
  }
}

TEST_F(Codecs, GiveTheSameViewFromARegionOfAJpegAsFromAllOfIt) {
  core::Random random{5};
  core::DecodeBuffers whole_room;
  core::DecodeBuffers buffers;
  std::set<int64_t> shrinks;
  int64_t pixels = 0;
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string bytes = with_orientation(sample("waves.jpg"), orientation);
    const core::Image whole = core::ImageReader({bytes}).read_whole(whole_room);
    ASSERT_EQ(whole.shape.width, orientation <= 4 ? 333 : 251);
    for (int round = 0; round < 20; ++round) {
      Box crop{0, 0, 1 + random.below(whole.shape.width), 1 + random.below(whole.shape.height)};
      crop.left = random.below(whole.shape.width - crop.width + 1);
      crop.top = random.below(whole.shape.height - crop.height + 1);
      const core::ImageRegion region = core::ImageReader({bytes}).read(crop, 1, buffers);
      pixels += region.image.shape.height * region.image.shape.width;
      ASSERT_EQ(view_from(region, crop, 8).values, view_from({whole}, crop, 8).values) << orientation;
      const core::ImageRegion shrunk = core::ImageReader({bytes}).read(crop, core::harmless_shrink({crop}, 8), buffers);
      shrinks.insert(shrunk.shrink);
      ASSERT_LT(255 * reference::distance(view_from(shrunk, crop, 8), view_from({whole}, crop, 8)).mean, 2)
          << orientation;
    }
  }
  EXPECT_THAT(shrinks, testing::ElementsAre(1, 2, 4, 8));
  EXPECT_LT(pixels, 8 * 20 * 333 * 251 / 2);
}

TEST_F(Codecs, ReadAnOrientationInEitherByteOrderAndPassOverAWrongOne) {
  EXPECT_EQ(core::exif_orientation("II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0"s), 6);
  EXPECT_EQ(core::exif_orientation("MM\0*\0\0\0\x08\0\x01\x01\x12\0\x04\0\0\0\x01\0\0\0\x08"s), 8);
  EXPECT_EQ(core::exif_orientation("II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x09\0\0\0"s), 1);
  EXPECT_EQ(core::exif_orientation("II*\0\xff\xff\xff\xff"s), 1);
}

}  // namespace
}  // namespace support
