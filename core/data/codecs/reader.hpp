// From a stored image to upright pixels. A file's format is known by its content.
#pragma once

#include "core/data/image.hpp"

namespace core {

class Decoder;

// The memory that one thread reads images with.
struct DecodeBuffers {
  Buffer stored;
  Buffer decoded;
  Buffer turned;
};

// All of it throws BadImage.
class ImageReader {
 public:
  // Reads the header alone, and holds it to the limits. The stored bytes must outlast this.
  explicit ImageReader(const StoredImage& stored);
  ImageReader(const ImageReader&) = delete;
  ImageReader& operator=(const ImageReader&) = delete;
  ~ImageReader();

  // Upright. Palettes and CMYK count as the colour that they become, and alpha is laid over white.
  const ImageShape& shape() const { return shape_; }

  // "JPEG", or "array" for plain pixels.
  std::string_view format() const { return format_; }

  // At least the pixels `wanted`, shrunk by at most `shrink`. They last until `buffers` is used again. A reader reads
  // only once.
  ImageRegion read(const Box& wanted, int64_t shrink, DecodeBuffers& buffers);
  Image read_whole(DecodeBuffers& buffers) { return read({0, 0, shape_.width, shape_.height}, 1, buffers).image; }

 private:
  std::string_view bytes_;
  std::string_view format_ = "array";
  ImageShape shape_;
  std::unique_ptr<Decoder> decoder_;
};

// How many of a file's first bytes tell its format.
constexpr size_t kSignatureBytes = 18;

bool starts_as_image(std::string_view bytes);

}  // namespace core
