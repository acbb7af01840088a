// From a stored image to upright pixels. A file's format is known by its content.
#pragma once

#include "core/data/codecs/formats.hpp"

namespace core {

// The memory that one thread reads images with.
struct DecodeBuffers {
  Buffer stored;
  Buffer decoded;
  Buffer cut;
  Buffer filled;
  Buffer opaque;
  Buffer mapped;
  Buffer turned;

  // The whole image that `decoded` holds, for its next tile.
  std::optional<uint64_t> tiled;
  ImageRegion of_tiled;
};

// What was decided for an image because no rule said.
struct Assumed {
  bool composites = false;          // it is not opaque, and was laid over white
  int64_t pages = 1;                // of which the first was read
  std::optional<double> no_data{};  // its file declares that for some of its pixels
  bool fills = false;               // they became 0, or else were left as they are
  bool ignores_scale = false;       // that its file declares
};

// All of it throws BadImage.
class ImageReader {
 public:
  // Reads the header alone, and holds it to the limits. The stored bytes must outlast this.
  explicit ImageReader(const StoredImage& stored);
  ImageReader(const ImageReader&) = delete;
  ImageReader& operator=(const ImageReader&) = delete;
  ~ImageReader();

  // Upright, and as the image's rules make it. Palettes and CMYK count as the colour that they become.
  const ImageShape& shape() const { return shape_; }

  // Before the rules.
  Depth stored_depth() const { return stored_shape_.depth; }
  bool has_alpha() const;

  // What its file declares.
  bool has_window() const;
  bool is_georeferenced() const;
  std::optional<double> no_data_mark() const;  // or the rules' own

  // Of a tile: the upright shape of the image that it is cut from, and the pixels that are decoded together there.
  const ImageShape& whole_shape() const { return stored_shape_; }
  Box block() const;

  // Notices some files that are cut off, without decoding them.
  void check_is_whole() const;

  // Whether `read` leaves out the detail that shrinking would hide, and so should be asked to shrink all that it can.
  bool approximates() const { return rules_.decodes_fast && format_ == "JPEG"; }

  // "JPEG", or "array" for plain pixels.
  std::string_view format() const { return format_; }

  // At least the pixels `wanted`, shrunk by at most `shrink`. They last until `buffers` is used again. A reader reads
  // only once.
  ImageRegion read(const Box& wanted, int64_t shrink, DecodeBuffers& buffers);
  Image read_whole(DecodeBuffers& buffers) { return read({0, 0, shape_.width, shape_.height}, 1, buffers).image; }

  // It comes after `read`, and may read all over the file.
  Assumed assumed();

 private:
  void check_size() const;
  ImageRegion decode(const Box& wanted, int64_t shrink, DecodeBuffers& buffers);
  Image treat_values(Image image, DecodeBuffers& buffers);
  Image treat_no_data(const Image& image, Buffer& buffer);
  Image treat_alpha(const Image& image, Buffer& buffer);

  std::string_view bytes_;
  PixelRules rules_;
  std::optional<ImageTile> tile_;
  std::shared_ptr<const void> owner_;
  Assumed assumed_;
  ImageShape stored_shape_;
  std::string_view format_ = "array";
  ImageShape shape_;
  std::unique_ptr<Decoder> decoder_;
};

// What an image that is too large for any other use is told.
constexpr const char* kTileHint = " (to train on its tiles, set data.tile_size, as in --set data.tile_size=256)";

}  // namespace core
