// What each image format implements; reader.cpp lists them. All of it throws BadImage.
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

  ImageShape shape;     // of all that `decode` can give
  int orientation = 1;  // as EXIF numbers them
};

std::unique_ptr<Decoder> open_jpeg(std::string_view bytes);
std::unique_ptr<Decoder> open_png(std::string_view bytes);
std::unique_ptr<Decoder> open_webp(std::string_view bytes);
std::unique_ptr<Decoder> open_bmp(std::string_view bytes);
std::unique_ptr<Decoder> open_tiff(std::string_view bytes);

constexpr const char* kCutOff = "is cut off";

// In place, from pixels that have one more channel than `shape`, which is their alpha.
void lay_over_white(void* pixels, const ImageShape& shape, bool is_premultiplied = false);

// From 1 to 8. It is 1 if the block, with or without its "Exif" header, does not say or is damaged.
int exif_orientation(std::string_view exif);

}  // namespace core
