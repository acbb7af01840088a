#include <algorithm>
#include <bit>
#include <span>

#include "core/data/bytes.hpp"
#include "core/data/modules/codestream.hpp"
#include "core/data/modules/module.hpp"
#include "core/data/modules/ycbcr.hpp"

namespace core {
namespace {

// As in a TIFF: fewer than 8 bits are stretched, up to 16 without a sign keep their numbers, and all else is floats.
Depth depth_for(int64_t bits, bool is_signed) {
  return is_signed || bits > 16 ? Depth::kF32 : bits > 8 ? Depth::kU16 : Depth::kU8;
}

class Jpeg2000 : public Decoder {
 public:
  explicit Jpeg2000(std::string_view bytes) : file_(bytes) {
    const opj_image_t& image = file_.image();
    shape = {image.y1 - image.y0, image.x1 - image.x0, image.numcomps};
    is_plain_ = image.x0 == 0 && image.y0 == 0;
    for (const opj_image_comp_t& component : components()) {
      shape.depth = std::max(shape.depth, depth_for(component.prec, component.sgnd != 0));
      is_plain_ &= component.dx == 1 && component.dy == 1;
    }
    read_palette_box();
    read_colour_box();
    read_channel_box();
  }

  ImageRegion decode(const Box& wanted, int64_t shrink, Buffer& buffer) override {
    const int halvings =
        is_plain_ ? std::min<int>(file_.most_halvings(), std::bit_width(static_cast<uint64_t>(shrink)) - 1) : 0;
    const int64_t step = int64_t{1} << halvings;
    const auto steps_to = [&](int64_t end) { return (end + step - 1) / step; };
    Box area{0, 0, shape.width, shape.height};
    if (is_plain_) {
      area = {wanted.left / step * step, wanted.top / step * step};
      area.width = std::min(shape.width, steps_to(wanted.right()) * step) - area.left;
      area.height = std::min(shape.height, steps_to(wanted.bottom()) * step) - area.top;
    }
    file_.decode(is_plain_ ? area : Box{}, halvings);
    ImageShape part{steps_to(area.height), steps_to(area.width), is_cmyk_ ? 4 : shape_with_alpha().channels,
                    shape.depth};
    if (std::ssize(components()) != part.channels)
      throw BadImage("is a JPEG 2000 whose channels are not those that its header describes");
    char* const pixels = buffer.hold(part.bytes());
    with_type_of(shape.depth, [&]<class T>(T) {
      T* const values = reinterpret_cast<T*>(pixels);
      for (int64_t channel = 0; channel < part.channels; ++channel) copy_component(channel, part, values);
      convert_colours(part, values);
    });
    part.channels = shape_with_alpha().channels;
    return {{pixels, part}, area.left, area.top, step};
  }

  // That of the usual code blocks.
  Box block() const override {
    return is_plain_ ? Box{0, 0, std::min<int64_t>(64, shape.width), std::min<int64_t>(64, shape.height)}
                     : Decoder::block();
  }

  ImageRegion decode_part(const Box& wanted, Buffer& buffer) override { return decode(wanted, 1, buffer); }

 private:
  std::span<const opj_image_comp_t> components() const { return {file_.image().comps, file_.image().numcomps}; }

  void read_palette_box() {
    const std::string_view palette = file_.header_box("pclr");
    if (palette.empty() || file_.header_box("cmap").empty()) return;
    is_plain_ = false;  // indices cannot be averaged
    shape.channels = number_at<uint8_t>(palette, 2);
    shape.depth = Depth::kU8;
    for (int64_t column = 0; column < shape.channels; ++column) {
      const auto kind = number_at<uint8_t>(palette, 3 + column);
      shape.depth = std::max(shape.depth, depth_for((kind & 0x7f) + 1, kind > 0x7f));
    }
  }

  // A bare codestream does not say what its channels are. Only those of YCbCr have less resolution than the first.
  void read_colour_box() {
    constexpr uint32_t kCmyk = 12;
    constexpr uint32_t kYcbcr = 18;
    const std::string_view box = file_.header_box("colr");
    const uint32_t space = number_at<uint8_t>(box, 0) == 1 ? number_at<uint32_t>(box, 3, true) : 0;
    const bool looks_like_ycbcr = box.empty() && shape.channels == 3 && components()[1].dx > components()[0].dx;
    if (shape.depth == Depth::kF32) return;
    is_ycbcr_ = shape.channels >= 3 && (space == kYcbcr || looks_like_ycbcr);
    is_cmyk_ = shape.channels == 4 && space == kCmyk;
    if (is_cmyk_) shape.channels = 3;
  }

  // It has a channel, its type and what it belongs to, for each. Floats are measurements, and have no alpha.
  void read_channel_box() {
    if ((shape.channels != 2 && shape.channels != 4) || shape.depth == Depth::kF32) return;
    const std::string_view box = file_.header_box("cdef");
    for (size_t at = 2; at + 6 <= box.size(); at += 6) {
      const auto type = number_at<uint16_t>(box, at + 2, true);
      has_alpha |= type == 1 || type == 2;
      is_premultiplied |= type == 2;
    }
    if (has_alpha && shape.depth == Depth::kU16 && components()[0].prec < 16) has_alpha = false;
    if (has_alpha) --shape.channels;
  }

  // A component of less resolution repeats its samples.
  template <class T>
  void copy_component(int64_t channel, const ImageShape& part, T* pixels) const {
    const opj_image_comp_t& component = components()[channel];
    const bool is_alpha = has_alpha && channel + 1 == part.channels;
    const bool stretches = shape.depth == Depth::kU8 ? component.prec < 8 : is_alpha && component.prec < 16;
    const int64_t most = (int64_t{1} << std::clamp<OPJ_UINT32>(component.prec, 1, 16)) - 1;
    const auto white = static_cast<int64_t>(white_of(shape.depth));
    T* next = pixels + channel;
    for (int64_t y = 0; y < part.height; ++y) {
      const OPJ_INT32* const row =
          component.data + (std::min<int64_t>(y / component.dy, component.h - 1) * component.w);
      for (int64_t x = 0; x < part.width; ++x, next += part.channels) {
        const int64_t value = row[std::min<int64_t>(component.dx == 1 ? x : x / component.dx, component.w - 1)];
        *next = static_cast<T>(stretches ? value * white / most : value);
      }
    }
  }

  // In place.
  template <class T>
  void convert_colours(const ImageShape& part, T* pixels) const {
    if (!is_ycbcr_ && !is_cmyk_) return;
    const auto white = static_cast<float>((1 << std::clamp<OPJ_UINT32>(components()[0].prec, 8, 16)) - 1);
    for (int64_t i = 0; i < part.height * part.width; ++i) {
      T* const pixel = pixels + (i * part.channels);
      if (is_ycbcr_) {
        ycbcr_to_rgb(pixel, white);
        continue;
      }
      const float paper = 1 - (static_cast<float>(pixel[3]) / white);
      for (int64_t channel = 0; channel < 3; ++channel)
        pixels[(3 * i) + channel] = static_cast<T>(std::lround((white - static_cast<float>(pixel[channel])) * paper));
    }
  }

  Codestream file_;
  bool is_plain_ = true;  // so that a part can be decoded, and at less resolution
  bool is_ycbcr_ = false;
  bool is_cmyk_ = false;
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& /*rules*/) {
  return new core::Jpeg2000(bytes);
}
