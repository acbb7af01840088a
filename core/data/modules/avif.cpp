#include <avif/avif.h>

#include <array>

#include "core/data/modules/boxes.hpp"
#include "core/data/modules/module.hpp"

namespace core {
namespace {

// A file turns its pixels against the clock, and then mirrors them. Its EXIF data is only for information.
int orientation_of(const avifImage& image) {
  constexpr std::array<std::array<int, 3>, 4> kByTurnAndMirror = {{{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}}};
#if AVIF_VERSION_MAJOR >= 1
  const int axis = image.imir.axis;
#else
  const int axis = image.imir.mode;
#endif
  const int turns = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0 ? image.irot.angle % 4 : 0;
  return kByTurnAndMirror[turns][(image.transformFlags & AVIF_TRANSFORM_IMIR) != 0 ? 1 + (axis % 2) : 0];
}

// The part that is meant to be seen.
Box clean_aperture_of(const avifImage& image) {
  const Box whole{0, 0, image.width, image.height};
  if ((image.transformFlags & AVIF_TRANSFORM_CLAP) == 0) return whole;
  avifCropRect crop{};
  avifDiagnostics ignored{};
  const bool is_valid = avifCropRectConvertCleanApertureBox(&crop, &image.clap, image.width, image.height,
                                                            AVIF_PIXEL_FORMAT_YUV444, &ignored) != AVIF_FALSE;
  return is_valid ? Box{crop.x, crop.y, crop.width, crop.height} : whole;
}

// Of an animation, it gives the first frame.
class Avif : public Decoder {
 public:
  explicit Avif(std::string_view bytes) {
    if (!decoder_) throw std::bad_alloc();
    check_boxes_are_whole(bytes);
    decoder_->maxThreads = 1;
    decoder_->strictFlags = AVIF_STRICT_DISABLED;  // older encoders left out what browsers do without
    decoder_->ignoreExif = AVIF_TRUE;
    decoder_->ignoreXMP = AVIF_TRUE;
    decoder_->imageDimensionLimit = 0;
    static_assert(AVIF_DEFAULT_IMAGE_SIZE_LIMIT == kMaxPixels);
    check(avifDecoderSetIOMemory(decoder_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
    check(avifDecoderParse(decoder_.get()));
    const avifImage& image = *decoder_->image;
    aperture_ = clean_aperture_of(image);
    shape = {aperture_.height, aperture_.width, image.yuvFormat == AVIF_PIXEL_FORMAT_YUV400 ? 1 : 3,
             image.depth > 8 ? Depth::kU16 : Depth::kU8};
    orientation = orientation_of(image);
    has_alpha = decoder_->alphaPresent != AVIF_FALSE;
  }

  ImageRegion decode(const Box& wanted, int64_t /*shrink*/, Buffer& buffer) override {
    check(avifDecoderNextImage(decoder_.get()));
    const avifImage& image = *decoder_->image;
    if (image.width < aperture_.right() || image.height < aperture_.bottom())
      throw BadImage("is an AVIF whose pixels are fewer than its header says");
    const ImageShape whole{image.height, image.width, has_alpha ? 4 : 3, shape.depth};
    check_limits(whole);
    avifRGBImage rgb{};
    avifRGBImageSetDefaults(&rgb, &image);
    rgb.depth = 8 * static_cast<uint32_t>(shape.depth);
    rgb.format = has_alpha ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.pixels = buffer.hold<uint8_t>(whole.bytes());
    rgb.rowBytes = static_cast<uint32_t>(whole.row_bytes());
    check(avifImageYUVToRGB(&image, &rgb));
    const ImageShape part{wanted.height, wanted.width, shape_with_alpha().channels, shape.depth};
    with_type_of(shape.depth, [&]<class T>(T) { keep_part(reinterpret_cast<T*>(rgb.pixels), whole, wanted); });
    return {{rgb.pixels, part}, wanted.left, wanted.top};
  }

 private:
  void check(avifResult result) const {
    if (result == AVIF_RESULT_OK) return;
    if (result == AVIF_RESULT_TRUNCATED_DATA) throw BadImage(kCutOff);
    const std::string_view detail = decoder_->diag.error;
    fail_to_decode("an AVIF", detail.empty() ? avifResultToString(result) : detail);
  }

  // In place. Grey has come as three equal channels.
  template <class T>
  void keep_part(T* pixels, const ImageShape& whole, const Box& wanted) const {
    T* to = pixels;
    for (int64_t y = aperture_.top + wanted.top; y < aperture_.top + wanted.bottom(); ++y) {
      const T* from = pixels + (((y * whole.width) + aperture_.left + wanted.left) * whole.channels);
      for (int64_t x = 0; x < wanted.width; ++x, from += whole.channels) {
        for (int64_t channel = 3 - shape.channels; channel < whole.channels; ++channel) *to++ = from[channel];
      }
    }
  }

  std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> decoder_{avifDecoderCreate(), avifDecoderDestroy};
  Box aperture_;
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& /*rules*/) {
  return new core::Avif(bytes);
}
