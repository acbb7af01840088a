#include "core/data/codecs/tiff_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace core {
namespace {

// GDAL writes it as text, which may be "nan".
std::optional<double> declared_no_data(const TiffFile& file) {
  constexpr uint32_t kGdalNoData = 42113;
  std::string_view text = file.private_text(kGdalNoData);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" +")));
  double value = 0;
  const std::errc error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
  if (error == std::errc::result_out_of_range) return HUGE_VAL;  // the largest double, rounded up
  return error == std::errc() ? std::optional(value) : std::nullopt;
}

// The codec itself makes RGB of a JPEG's YCbCr, if it is asked to.
uint16_t photometric_of(const TiffFile& file) {
  uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &photometric);
  const bool is_jpeg = photometric == PHOTOMETRIC_YCBCR &&
                       file.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
                       file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG;
  return is_jpeg && TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 0 ? PHOTOMETRIC_RGB
                                                                                            : photometric;
}

void check_compression(const TiffFile& file) {
  const auto compression = file.field<uint16_t>(TIFFTAG_COMPRESSION);
  // libtiff packs the samples of such a row in pairs, and loses one that is left over.
  const bool is_planar = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const bool has_odd_rows =
      file.field<uint32_t>(TIFFIsTiled(file.get()) != 0 ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH) % 2 == 1 &&
      (is_planar || file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) % 2 == 1);
  if (compression == COMPRESSION_JPEG && file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 12 && has_odd_rows)
    throw BadImage("is a TIFF with 12-bit JPEG compression and an odd width, expected an even one");
  if (TIFFIsCODECConfigured(compression) != 0) return;
  throw BadImage(fmt::format(
      "is a TIFF with compression {}, which libtiff cannot decode; expected none, or one such as LZW or Deflate",
      compression));
}

}  // namespace

TiffPage::TiffPage(const TiffFile& file)
    : file_(file),
      sample_(TiffSample::of(file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT), file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE))) {
  check_compression(file);
  shape = {file.field<uint32_t>(TIFFTAG_IMAGELENGTH), file.field<uint32_t>(TIFFTAG_IMAGEWIDTH),
           file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL), sample_.depth()};
  const uint16_t photometric = photometric_of(file);
  const std::optional<double> declared = declared_no_data(file);
  absent_ = declared.value_or(0);
  if (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE ||
      photometric == PHOTOMETRIC_RGB) {
    is_inverted_ = photometric == PHOTOMETRIC_MINISWHITE && shape.depth != Depth::kF32;
    find_alpha(photometric);
    if (declared) no_data = level_of(*declared, false);
    return;
  }
  if (shape.depth == Depth::kF32)
    throw BadImage("is a TIFF whose colour space needs up to 16 bits without a sign, expected grey or RGB");
  colours_ = photometric == PHOTOMETRIC_PALETTE ? Colours::kPalette : Colours::kConverted;
  if (colours_ == Colours::kConverted) check_convertible();
  shape = {shape.height, shape.width, 3};
}

// Signed, wide and 12-bit integers are measurements, whose last band writers mark as alpha by default.
void TiffPage::find_alpha(uint16_t photometric) {
  if (shape.channels != (photometric == PHOTOMETRIC_RGB ? 4 : 2)) return;
  if (shape.depth == Depth::kF32 && sample_.kind != TiffSample::Kind::kFloat) return;
  if (shape.depth == Depth::kU16 && sample_.bits < 16) return;
  uint16_t count = 0;
  uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  if (count > 0) alpha = kinds[0];
}

void TiffPage::check_convertible() const {
  std::array<char, 1024> why{};
  TIFFRGBAImage trial{};
  if (TIFFRGBAImageBegin(&trial, file_.get(), 1, why.data()) == 0)
    throw BadImage(fmt::format("is a TIFF that cannot be decoded: {}", why.data()));
  TIFFRGBAImageEnd(&trial);
  const uint32_t blocks = file_.count_blocks();
  for (uint32_t block = 0; block < blocks; ++block) {
    if (file_.is_left_out(block)) throw BadImage("is a sparse TIFF, expected it then to be grey, RGB or of a palette");
  }
}

// Fewer than 8 bits are stretched to 8. More keep their numbers, as they do where a camera stores 12 bits in 16.
double TiffPage::level_of(double sample, bool is_alpha) const {
  if (shape.depth == Depth::kF32) return sample;
  const int most = (1 << sample_.bits) - 1;
  const double level = is_inverted_ && !is_alpha ? most - sample : sample;
  return sample_.bits < 8 ? std::floor(level * 255 / most) : level;
}

Box TiffPage::block() const {
  return colours_ == Colours::kConverted ? Box{0, 0, shape.width, shape.height} : tiff_block(file_);
}

void TiffPage::read(const TiffTarget& target) const {
  switch (colours_) {
    case Colours::kLevels: return read_levels(target);
    case Colours::kPalette: return read_palette(target);
    case Colours::kConverted: return read_converted(target.shape, target.pixels + target.first_channel);
  }
}

void TiffPage::read_levels(const TiffTarget& target) const {
  read_tiff_blocks(file_, sample_, absent_, target);
  if (shape.depth == Depth::kF32 || (!is_inverted_ && sample_.bits >= 8)) return;
  const int most = (1 << sample_.bits) - 1;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    std::vector<uint16_t> levels;
    for (int sample = 0; sample <= most; ++sample)
      levels.push_back(
          static_cast<uint16_t>(level_of(sample, alpha != EXTRASAMPLE_UNSPECIFIED && channel + 1 == shape.channels)));
    with_type_of(shape.depth, [&]<class T>(T) {
      T* const values = reinterpret_cast<T*>(target.pixels);
      for (int64_t i = target.first_channel + channel; i < target.shape.values(); i += target.shape.channels)
        values[i] = static_cast<T>(levels[std::min(static_cast<int>(values[i]), most)]);
    });
  }
}

// A palette has 16 bits a colour, but some writers put 8 there.
void TiffPage::read_palette(const TiffTarget& target) const {
  const ImageShape& whole = target.shape;
  char* const pixels = target.pixels + target.first_channel;
  std::array<uint16_t*, 3> palette{};
  if (TIFFGetField(file_.get(), TIFFTAG_COLORMAP, palette.data(), &palette[1], &palette[2]) == 0)
    throw BadImage("is a TIFF that lacks its palette");
  const int entries = 1 << sample_.bits;
  const auto is_wide = [&](const uint16_t* levels) { return *std::max_element(levels, levels + entries) > 255; };
  const int shift = std::ranges::any_of(palette, is_wide) ? 8 : 0;
  const ImageShape stored{whole.height, whole.width, file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL), sample_.depth()};
  check_limits(stored);
  Buffer memory;
  char* const indices = memory.hold(stored.bytes());
  read_tiff_blocks(file_, sample_, absent_, {indices, stored, 0, target.left, target.top});
  with_type_of(stored.depth, [&]<class T>(T) {
    for (int64_t i = 0; i < whole.height * whole.width; ++i) {
      const int index =
          std::min(static_cast<int>(reinterpret_cast<const T*>(indices)[i * stored.channels]), entries - 1);
      for (size_t channel = 0; channel < 3; ++channel)
        pixels[(i * whole.channels) + channel] = static_cast<char>(palette[channel][index] >> shift);
    }
  });
}

// Asked for the file's own orientation, libtiff leaves the pixels where they are. It cannot transpose them.
void TiffPage::read_converted(const ImageShape& whole, char* pixels) const {
  TIFF* const file = file_.get();
  // libtiff refuses an uncompressed tile unless its buffer is just as large, and rounds its own up to whole KiB.
  Buffer tile;
  if (TIFFIsTiled(file) != 0 && file_.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE) {
    const tmsize_t bytes = TIFFTileSize(file);
    if (bytes <= 0 || bytes > kMaxImageBytes || TIFFReadBufferSetup(file, tile.hold(bytes), bytes) == 0) file_.fail();
  }
  Buffer memory;
  auto* const rgba = memory.hold<uint32_t>(whole.height * whole.width);
  const int orientation = std::clamp<int>(file_.field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
  const bool is_read = TIFFReadRGBAImageOriented(file, static_cast<uint32_t>(whole.width),
                                                 static_cast<uint32_t>(whole.height), rgba, orientation, 1) != 0;
  if (TIFFReadBufferSetup(file, nullptr, 1) == 0 || !is_read) file_.fail();  // it must not keep `tile`
  for (int64_t i = 0; i < whole.height * whole.width; ++i)
    std::copy_n(reinterpret_cast<const char*>(rgba + i), 3, pixels + (i * whole.channels));
}

}  // namespace core
