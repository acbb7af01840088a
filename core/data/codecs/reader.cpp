#include "core/data/codecs/reader.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  bool (*is)(std::string_view bytes);
  std::unique_ptr<Decoder> (*open)(std::string_view bytes, const PixelRules& rules);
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

template <auto kOpen>
std::unique_ptr<Decoder> open_one_page(std::string_view bytes, const PixelRules& /*rules*/) {
  return kOpen(bytes);
}

std::unique_ptr<Decoder> open_tiff_pages(std::string_view bytes, const PixelRules& rules) {
  return open_tiff(bytes, rules.pages.value_or(PixelRules::Pages::kFirst));
}

constexpr std::array<Format, 5> kFormats = {{{"JPEG", is_jpeg, open_one_page<open_jpeg>},
                                             {"PNG", is_png, open_one_page<open_png>},
                                             {"WebP", is_webp, open_one_page<open_webp>},
                                             {"BMP", is_bmp, open_one_page<open_bmp>},
                                             {"TIFF", is_tiff, open_tiff_pages}}};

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

}  // namespace

ImageReader::ImageReader(const StoredImage& stored)
    : bytes_(stored.bytes), rules_(stored.rules), stored_shape_(stored.shape) {
  if (stored.is_file()) {
    if (bytes_.empty()) throw BadImage("is empty");
    const Format* format = format_of(bytes_);
    if (format == nullptr) throw BadImage("is not a JPEG, PNG, WebP, BMP or TIFF image");
    format_ = format->name;
    decoder_ = format->open(bytes_, rules_);
    stored_shape_ = Orientation(decoder_->orientation).transposed(decoder_->shape);
  }
  shape_ = stored_shape_;
  if (has_alpha() && rules_.alpha == PixelRules::Alpha::kKeep) ++shape_.channels;
  if (rules_.range && shape_.depth != Depth::kU8) shape_.depth = Depth::kF32;
  check_limits(shape_);
}

ImageReader::~ImageReader() = default;

bool ImageReader::has_alpha() const { return decoder_ && decoder_->has_alpha; }

ImageRegion ImageReader::read(const Box& wanted, int64_t shrink, DecodeBuffers& buffers) {
  ImageRegion region{{&bytes_.front(), stored_shape_}};
  const int orientation = decoder_ ? decoder_->orientation : 1;
  const Orientation turn(orientation);
  if (rules_.no_data) shrink = 1;  // a mark would be averaged with its neighbours
  if (decoder_)
    region = decoder_->decode(turn.mirrored(turn.transposed(wanted), decoder_->shape), shrink, buffers.decoded);
  Image& image = region.image;
  image = treat_no_data(image, buffers.filled);
  if (has_alpha()) image = treat_alpha(image, buffers.opaque);
  if (rules_.range && image.shape.depth != Depth::kU8) image = map_range(image, *rules_.range, buffers.mapped);
  check_floats(image);
  return orientation == 1 ? region : upright(region, turn, decoder_->shape, buffers.turned);
}

// A mark among 8 or 16 bits is a level like any other, and does no harm. Among floats it is far from all that is real.
Image ImageReader::treat_no_data(const Image& image, Buffer& buffer) {
  const bool is_ruled = rules_.no_data || rules_.fill;
  const std::optional<double> mark = rules_.no_data || !decoder_ ? rules_.no_data : decoder_->no_data;
  const bool is_float = image.shape.depth == Depth::kF32;
  if (rules_.keeps_no_data || !(mark || (is_ruled && is_float)) || !has_marks(image, mark)) return image;
  if (!is_ruled && (*mark != 0 || has_marks(image, std::nullopt))) assumed_ = {.no_data = mark, .fills = is_float};
  return is_ruled || is_float ? fill_marks(image, mark, rules_.fill.value_or(0), buffer) : image;
}

// The colour under a transparent pixel is whatever the encoder left there, so alpha is dropped only if a rule says so.
Image ImageReader::treat_alpha(const Image& image, Buffer& buffer) {
  if (rules_.alpha == PixelRules::Alpha::kKeep) return image;
  if (rules_.alpha == PixelRules::Alpha::kDrop || is_opaque(image)) return drop_alpha(image, buffer);
  assumed_.composites = !rules_.alpha;
  return lay_over_white(image, decoder_->is_premultiplied, buffer);
}

Assumed ImageReader::assumed() {
  Assumed all = assumed_;
  if (decoder_ && !rules_.pages) all.pages = decoder_->count_pages();
  return all;
}

bool starts_as_image(std::string_view bytes) { return format_of(bytes) != nullptr; }

}  // namespace core
