#include <fmt/format.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/data/codecs/decoder.hpp"

namespace core {
namespace {

// Grey, RGB and many-channel images of 8, 16 or 32 bits are read as they are. libtiff makes 8-bit RGBA of the rest:
// palettes, CMYK, YCbCr, and fewer bits. Of several pages, it gives the first.
class Tiff : public Decoder {
 public:
  explicit Tiff(std::string_view bytes) : bytes_(bytes) {
    open();
    shape = {field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH)};
    orientation = std::clamp<int>(field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    samples_ = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const auto colours = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const auto bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const auto format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    const bool has_known_depth = is_unsigned ? bits == 8 || bits == 16 : format == SAMPLEFORMAT_IEEEFP && bits == 32;
    is_plain_ = has_known_depth && (colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_RGB);
    if (is_plain_) {
      shape.depth = static_cast<Depth>(bits / 8);
      if (samples_ == (colours == PHOTOMETRIC_RGB ? 4 : 2)) alpha_ = kind_of_extra_sample();
      shape.channels = alpha_ == EXTRASAMPLE_UNSPECIFIED ? samples_ : samples_ - 1;
    } else if (!is_unsigned || bits > 16) {
      throw BadImage(fmt::format("is a TIFF of {}-bit {}, expected up to 16 bits without a sign, or 32-bit floats",
                                 bits,
                                 format == SAMPLEFORMAT_IEEEFP ? "floats"
                                 : is_unsigned                 ? "integers"
                                                               : "signed integers"));
    } else {
      shape.channels = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE ? 1 : 3;
    }
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    return {{is_plain_ ? decode_plain(buffer) : decode_converted(buffer), shape}};
  }

 private:
  [[noreturn]] void fail() const {
    throw BadImage(is_cut_off_ ? kCutOff : fmt::format("is a TIFF that cannot be decoded: {}", message_.data()));
  }

  template <class T>
  T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(file_.get(), tag, &value);
    return value;
  }

  uint16_t kind_of_extra_sample() const {
    uint16_t count = 0;
    uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  }

  void open() {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxImageBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    file_.reset(TIFFClientOpenExt(
        "image", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return static_cast<Tiff*>(self)->bytes_.size(); },
        nullptr, nullptr, options.get()));
    if (!file_ || is_cut_off_) fail();  // libtiff does without a tag that it cannot read, even a palette
  }

  static int keep_message(TIFF* /*file*/, void* self, const char* /*module*/, const char* format, va_list values) {
    auto& message = static_cast<Tiff*>(self)->message_;
    std::vsnprintf(message.data(), message.size(), format, values);
    return 1;
  }

  static tmsize_t read(thandle_t self, void* out, tmsize_t count) {
    Tiff& tiff = *static_cast<Tiff*>(self);
    const size_t copied = tiff.bytes_.copy(static_cast<char*>(out), static_cast<size_t>(count),
                                           std::min<size_t>(tiff.at_, tiff.bytes_.size()));
    tiff.at_ += copied;
    tiff.is_cut_off_ |= copied < static_cast<size_t>(count);
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    Tiff& tiff = *static_cast<Tiff*>(self);
    return tiff.at_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tiff.at_ : tiff.bytes_.size());
  }

  // A strip is taken as a tile that is as wide as the image. A tile holds all samples of its pixels, or just one.
  void* decode_plain(Buffer& buffer) {
    TIFF* const file = file_.get();
    const bool is_tiled = TIFFIsTiled(file) != 0;
    const int64_t planes = field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples_ : 1;
    const ImageShape whole{shape.height, shape.width, samples_, shape.depth};
    const ImageShape tile{is_tiled ? field<uint32_t>(TIFFTAG_TILELENGTH)
                                   : std::min<int64_t>(shape.height, field<uint32_t>(TIFFTAG_ROWSPERSTRIP)),
                          is_tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : shape.width, samples_ / planes, shape.depth};
    check_limits(tile);
    Buffer tile_memory;
    char* const from = tile_memory.hold(tile.bytes());
    char* const pixels = buffer.hold(whole.bytes());
    uint32_t number = 0;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t top = 0; top < whole.height; top += tile.height) {
        for (int64_t left = 0; left < whole.width; left += tile.width) {
          const Box box{left, top, std::min(tile.width, whole.width - left), std::min(tile.height, whole.height - top)};
          const tmsize_t bytes =
              (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(file, number++, from, tile.bytes());
          if (bytes < box.height * tile.row_bytes()) fail();
          put_tile(from, tile, box, whole, pixels + (plane * tile.pixel_bytes()));
        }
      }
    }
    if (alpha_ != EXTRASAMPLE_UNSPECIFIED) lay_over_white(pixels, shape, alpha_ == EXTRASAMPLE_ASSOCALPHA);
    return pixels;
  }

  static void put_tile(const char* from, const ImageShape& tile, const Box& box, const ImageShape& whole,
                       char* pixels) {
    const int64_t run = tile.channels == whole.channels ? box.width : 1;
    for (int64_t y = 0; y < box.height; ++y) {
      char* const row = pixels + ((box.top + y) * whole.row_bytes()) + (box.left * whole.pixel_bytes());
      for (int64_t x = 0; x < box.width; x += run) {
        std::memcpy(row + (x * whole.pixel_bytes()), from + (y * tile.row_bytes()) + (x * tile.pixel_bytes()),
                    static_cast<size_t>(run * tile.pixel_bytes()));
      }
    }
  }

  // Asked for the file's own orientation, libtiff leaves the pixels where they are. It cannot transpose them.
  void* decode_converted(Buffer& buffer) {
    const int64_t count = shape.height * shape.width;
    auto* const rgba = buffer.hold<uint32_t>(count);
    if (TIFFReadRGBAImageOriented(file_.get(), static_cast<uint32_t>(shape.width), static_cast<uint32_t>(shape.height),
                                  rgba, orientation, 1) == 0)
      fail();
    lay_over_white(rgba, {shape.height, shape.width, 3}, true);
    auto* const pixels = reinterpret_cast<uint8_t*>(rgba);
    for (int64_t i = 0; shape.channels == 1 && i < count; ++i) pixels[i] = pixels[3 * i];
    return pixels;
  }

  std::string_view bytes_;
  uint64_t at_ = 0;
  bool is_cut_off_ = false;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, TIFFClose};
  int64_t samples_ = 0;
  uint16_t alpha_ = EXTRASAMPLE_UNSPECIFIED;
  bool is_plain_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(std::string_view bytes) { return std::make_unique<Tiff>(bytes); }

}  // namespace core
