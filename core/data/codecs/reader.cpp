#include "core/data/codecs/reader.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  bool (*is)(std::string_view bytes);
  std::unique_ptr<Decoder> (*open)(std::string_view bytes);
};

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1a\n"); }
bool is_webp(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP";
}

// Two letters say little, so the size of the second header must be one that exists too.
bool is_bmp(std::string_view bytes) {
  const auto header = number_at<uint32_t>(bytes, 14);
  return bytes.starts_with("BM") && (header == 12 || (header >= 40 && header <= 124));
}

bool is_tiff(std::string_view bytes) {
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, bytes.substr(0, 4)) > 0;
}

constexpr std::array<Format, 5> kFormats = {{{"JPEG", is_jpeg, open_jpeg},
                                             {"PNG", is_png, open_png},
                                             {"WebP", is_webp, open_webp},
                                             {"BMP", is_bmp, open_bmp},
                                             {"TIFF", is_tiff, open_tiff}}};

const Format* format_of(std::string_view bytes) {
  const auto* const found = std::ranges::find_if(kFormats, [&](const Format& format) { return format.is(bytes); });
  return found != kFormats.end() ? found : nullptr;
}

// Stored pixels become upright by being mirrored, and then transposed.
struct Orientation {
  bool mirrors_x;
  bool mirrors_y;
  bool transposes;

  explicit Orientation(int orientation)
      : mirrors_x(orientation == 2 || orientation == 3 || orientation >= 7),
        mirrors_y(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7),
        transposes(orientation >= 5) {}

  Box mirrored(Box box, const ImageShape& stored) const {
    if (mirrors_x) box.left = stored.width - box.right();
    if (mirrors_y) box.top = stored.height - box.bottom();
    return box;
  }

  Box transposed(const Box& box) const { return transposes ? Box{box.top, box.left, box.height, box.width} : box; }

  ImageShape transposed(ImageShape shape) const {
    if (transposes) std::swap(shape.height, shape.width);
    return shape;
  }
};

// In bands, so that a transposition uses each cache line that it fetches more than once.
template <class Size>
void copy_turned(const char* corner, int64_t across, int64_t down, const ImageShape& shape, Size pixel, char* out) {
  constexpr int64_t kBand = 32;
  for (int64_t band = 0; band < shape.width; band += kBand) {
    for (int64_t y = 0; y < shape.height; ++y) {
      for (int64_t x = band; x < std::min(shape.width, band + kBand); ++x)
        std::memcpy(out + (((y * shape.width) + x) * pixel), corner + (y * down) + (x * across), pixel);
    }
  }
}

ImageRegion upright(const ImageRegion& region, const Orientation& turn, const ImageShape& stored, Buffer& buffer) {
  const ImageShape& from = region.image.shape;
  const ImageShape to = turn.transposed(from);
  const int64_t pixel = from.pixel_bytes();
  const char* corner = static_cast<const char*>(region.image.pixels) + (turn.mirrors_x ? from.row_bytes() - pixel : 0) +
                       (turn.mirrors_y ? from.bytes() - from.row_bytes() : 0);
  int64_t across = turn.mirrors_x ? -pixel : pixel;
  int64_t down = turn.mirrors_y ? -from.row_bytes() : from.row_bytes();
  if (turn.transposes) std::swap(across, down);
  char* const out = buffer.hold(to.bytes());
  if (pixel == 3) {
    copy_turned(corner, across, down, to, std::integral_constant<int64_t, 3>(), out);
  } else {
    copy_turned(corner, across, down, to, pixel, out);
  }
  const Box covered{region.left, region.top, from.width * region.shrink, from.height * region.shrink};
  const Box place = turn.transposed(turn.mirrored(covered, stored));
  return {{out, to}, place.left, place.top, region.shrink};
}

// One NaN would spread over its view, and from there over the model.
void check_finite(const Image& image) {
  const auto* values = static_cast<const float*>(image.pixels);
  int faults = 0;
  for (int64_t i = 0; i < image.shape.values(); ++i) faults |= std::isfinite(values[i]) ? 0 : 1;
  if (faults != 0) throw BadImage("has values that are NaN or infinite");
}

}  // namespace

ImageReader::ImageReader(const StoredImage& stored) : bytes_(stored.bytes), shape_(stored.shape) {
  if (stored.is_file()) {
    if (bytes_.empty()) throw BadImage("is empty");
    const Format* format = format_of(bytes_);
    if (format == nullptr) throw BadImage("is not a JPEG, PNG, WebP, BMP or TIFF image");
    format_ = format->name;
    decoder_ = format->open(bytes_);
    shape_ = Orientation(decoder_->orientation).transposed(decoder_->shape);
  }
  check_limits(shape_);
}

ImageReader::~ImageReader() = default;

ImageRegion ImageReader::read(const Box& wanted, int64_t shrink, DecodeBuffers& buffers) {
  ImageRegion region{{&bytes_.front(), shape_}};
  if (decoder_) {
    const Orientation turn(decoder_->orientation);
    region = decoder_->decode(turn.mirrored(turn.transposed(wanted), decoder_->shape), shrink, buffers.decoded);
    if (decoder_->orientation != 1) region = upright(region, turn, decoder_->shape, buffers.turned);
  }
  if (shape_.depth == Depth::kF32) check_finite(region.image);
  return region;
}

bool starts_as_image(std::string_view bytes) { return format_of(bytes) != nullptr; }

}  // namespace core
