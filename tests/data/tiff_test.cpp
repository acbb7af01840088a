// The TIFFs of instruments and GIS tools, which files/make_tiffs.py writes with tifffile.
#include "core/data/codecs/reader.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

using core::Depth;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string scientific_tiff(const std::string& name) { return sample("scientific/" + name + ".tif"); }

// The file, with another value for a tag of its first page that holds one 16-bit number.
std::string with_tiff_tag(std::string tiff, uint16_t tag, uint16_t value) {
  const auto bytes = [](uint16_t number) {
    return std::string{static_cast<char>(number), static_cast<char>(number >> 8)};
  };
  return tiff.replace(tiff.find(bytes(tag) + std::string("\3\0\1\0\0\0", 6)) + 8, 2, bytes(value));
}

TEST(Tiffs, GiveEveryKindOfNumberAtItsFullDepth) {
  struct Ramp {
    const char* name;
    double first;
    double step;
    int64_t channels;
    Depth depth;
  };
  for (const auto& [name, first, step, channels, depth] : {Ramp{"int8", -100, 0.5, 1, Depth::kF32},
                                                           {"int16", -1000, 7, 1, Depth::kF32},
                                                           {"int32", -1e5, 1001, 1, Depth::kF32},
                                                           {"uint32", 7e4, 1001, 1, Depth::kF32},
                                                           {"int64", -1e5, 1001, 1, Depth::kF32},
                                                           {"half", -40, 0.25, 1, Depth::kF32},
                                                           {"double", -3, 1.0 / 1024, 3, Depth::kF32},
                                                           {"12-bit", 5, 11, 1, Depth::kU16},
                                                           {"10-bit", 0, 0.5, 3, Depth::kU16},
                                                           {"inverted-16", 5, 11, 1, Depth::kU16},
                                                           {"four-signed-bands", -1000, 3, 4, Depth::kF32}}) {
    const std::string bytes = scientific_tiff(name);
    ASSERT_EQ(core::ImageReader({bytes}).shape(), (core::ImageShape{18, 19, channels, depth})) << name;
    const std::vector<double> values = decoded({bytes}).values;
    for (size_t i = 0; i < values.size(); ++i) {
      const double value = first + (step * static_cast<double>(i));
      ASSERT_NEAR(values[i] * core::white_of(depth), step == 0.5 ? std::trunc(value) : value, 1e-6) << name << i;
    }
  }
}

TEST(Tiffs, GiveZeroOrTheirNoDataValueWhereATileWasLeftOut) {
  for (const auto& [name, written, absent] :
       {std::tuple{"sparse", 0.2, 0.0}, {"sparse-lzw", 0.2, 1}, {"sparse-floats", 51, 0}}) {
    const auto level = [&](int64_t y, int64_t x, int64_t) { return y < 16 && x < 16 ? written : absent; };
    EXPECT_LT(reference::distance(decoded({scientific_tiff(name)}), reference::Picture::of(18, 19, 1, level)).most,
              1e-6)
        << name;
  }
}

TEST(Tiffs, AreReadWhateverTheSizeOfTheirUncompressedTiles) {
  for (const char* name : {"palette-tiles", "ycbcr-tiles"})
    EXPECT_THAT(decoded({scientific_tiff(name)}).values, Each(testing::DoubleNear(0.2, 1e-6))) << name;
}

TEST(Tiffs, ThatCannotBeDecodedAreKnownByTheirHeaders) {
  const std::string plain = scientific_tiff("12-bit");
  for (const auto& [bytes, text] : {std::pair{scientific_tiff("complex"), "complex numbers"},
                                    {with_tiff_tag(plain, 258, 40), "40-bit integers"},
                                    {with_tiff_tag(plain, 259, 34712), "compression 34712"},
                                    {with_tiff_tag(plain, 262, 32803), "cannot be decoded"}}) {
    EXPECT_THAT([&] { core::ImageReader({bytes}).shape(); }, ThrowsMessage<core::BadImage>(HasSubstr(text)));
  }
}

}  // namespace
}  // namespace support
