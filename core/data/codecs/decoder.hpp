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
  virtual Patch decode(const Box& wanted, int64_t shrink, Buffer& buffer) = 0;

  ImageShape shape;     // of all that `decode` can give
  int orientation = 1;  // as EXIF numbers them
};

}  // namespace core
