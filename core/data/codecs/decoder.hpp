// What each image format implements; formats.cpp lists them. All of it throws BadImage.
#pragma once

#include "core/data/image.hpp"

namespace core {

// Making one reads the header, and allocates nothing that grows with the image.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // At least the pixels `wanted`, shrunk by at most `shrink`, as the file has them and not yet upright.
  virtual ImageRegion decode(const Box& wanted, int64_t shrink, Buffer& buffer) = 0;

  // The pixels that must be decoded together: all of them, unless the format has tiles, strips or plain rows.
  virtual Box block() const { return {0, 0, shape.width, shape.height}; }

  // At least the pixels `wanted`. Its memory and time go with the blocks that those touch, so the whole image may be
  // past the limits.
  virtual ImageRegion decode_part(const Box& /*wanted*/, Buffer& buffer) {
    return decode({0, 0, shape.width, shape.height}, 1, buffer);
  }

  // Without decoding, for a format whose header tells where each block lies.
  virtual void check_is_whole() const {}

  // How many pages as large as the first the file has. It may read all over the file, and comes after `decode`.
  virtual int64_t count_pages() { return 1; }

  ImageShape shape;        // of all that `decode` can give, without alpha
  int orientation = 1;     // as EXIF numbers them
  bool has_alpha = false;  // `decode` gives it as one more channel
  bool is_premultiplied = false;
  bool has_unused_scale = false;     // the file declares a scale or an offset, which `decode` does not apply
  std::optional<double> no_data;     // the value that the file declares for pixels without data
  bool has_replaced_marks = false;   // with `no_data`, those of data.no_data.value too
  std::optional<ValueRange> window;  // the values that the file would have shown as black and white, in decode's units
  bool is_georeferenced = false;
  bool may_approximate = false;  // the caller sets it: `decode` may then leave out detail that shrinking would hide

 protected:
  ImageShape shape_with_alpha() const {
    return {shape.height, shape.width, shape.channels + (has_alpha ? 1 : 0), shape.depth};
  }
};

std::unique_ptr<Decoder> open_jpeg(std::string_view bytes);
std::unique_ptr<Decoder> open_png(std::string_view bytes);
std::unique_ptr<Decoder> open_webp(std::string_view bytes);
std::unique_ptr<Decoder> open_bmp(std::string_view bytes);
std::unique_ptr<Decoder> open_tiff(std::string_view bytes, const PixelRules& rules);
std::unique_ptr<Decoder> open_npy(std::string_view bytes);

// The one function of a module in lib/sslrun/codecs. The caller owns what it gives.
using OpenInModule = Decoder*(std::string_view bytes, const PixelRules& rules);

constexpr const char* kCutOff = "is cut off";

// From 1 to 8. It is 1 if the block, with or without its "Exif" header, does not say or is damaged.
int exif_orientation(std::string_view exif);

}  // namespace core
