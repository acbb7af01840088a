#include "core/data/codecs/reader.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/pixel_edits.hpp"
#include "core/data/codecs/stretch.hpp"

namespace core {
namespace {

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
    : bytes_(stored.bytes),
      rules_(stored.rules),
      tile_(stored.tile),
      owner_(stored.owner),
      stored_shape_(stored.shape) {
  if (stored.is_file()) {
    decoder_ = open_decoder(bytes_, rules_, format_);
    decoder_->may_approximate = approximates();
    stored_shape_ = Orientation(decoder_->orientation).transposed(decoder_->shape);
  }
  shape_ = stored_shape_;
  if (tile_) {
    if (tile_->box.right() > shape_.width || tile_->box.bottom() > shape_.height)
      throw BadImage("has become smaller since it was cut into tiles");
    std::tie(shape_.width, shape_.height) = std::pair(tile_->box.width, tile_->box.height);
  }
  if (has_alpha() && rules_.alpha == PixelRules::Alpha::kKeep) ++shape_.channels;
  check_size();
  shape_ = shape_under(rules_, shape_);
  check_limits(shape_);
  if (rules_.uses_file_window && !has_window())
    throw BadImage(
        "declares no window, which data.window: file needs (give it a center and a width, or use data.clip)");
}

ImageReader::~ImageReader() = default;

// What is decoded, before any bands are left out.
void ImageReader::check_size() const {
  const Box together = block();
  try {
    check_limits(shape_);
  } catch (const BadImage& bad) {
    const bool has_parts = together.height > 0 && together.width <= kMaxPixels / together.height &&
                           (together.width < shape_.width || together.height < shape_.height);
    if (tile_ || !has_parts || shape_.channels > kMaxChannels) throw;
    throw BadImage(bad.what() + std::string(kTileHint));
  }
  if (!tile_ || !decoder_) return;
  try {
    check_limits({together.height, together.width, shape_.channels, shape_.depth});
  } catch (const BadImage& bad) {
    throw BadImage(std::string("can only be decoded in a piece that ") + bad.what() + " (save it as a tiled TIFF)");
  }
}

bool ImageReader::has_alpha() const { return decoder_ && decoder_->has_alpha; }
bool ImageReader::has_window() const { return decoder_ && decoder_->window; }
bool ImageReader::is_georeferenced() const { return decoder_ && decoder_->is_georeferenced; }

Box ImageReader::block() const {
  return decoder_ ? Orientation(decoder_->orientation).transposed(decoder_->block()) : Box{0, 0, 1, 1};
}

void ImageReader::check_is_whole() const {
  if (decoder_) decoder_->check_is_whole();
}

ImageRegion ImageReader::read(const Box& wanted, int64_t shrink, DecodeBuffers& buffers) {
  const int orientation = decoder_ ? decoder_->orientation : 1;
  const Orientation turn(orientation);
  const ImageShape as_stored = turn.transposed(stored_shape_);
  if (rules_.no_data || rules_.stretches()) shrink = 1;  // a mark or a peak would be averaged with its neighbours
  const Box all = tile_ ? tile_->box : Box{0, 0, shape_.width, shape_.height};
  const Box part = turn.mirrored(turn.transposed(tile_ || rules_.percentiles ? all : wanted), as_stored);
  ImageRegion region = decode(part, shrink, buffers);

  Box kept{0, 0, region.image.shape.width, region.image.shape.height};
  if (tile_) {
    kept = {part.left - region.left, part.top - region.top, part.width, part.height};
    region = {region.image, part.left, part.top};
  }
  std::vector<int64_t> bands = rules_.bands;
  if (!bands.empty() && has_alpha() && rules_.alpha != PixelRules::Alpha::kKeep) bands.push_back(as_stored.channels);
  region.image = treat_values(cut_out(region.image, kept, bands, buffers.cut), buffers);

  if (orientation != 1) region = upright(region, turn, as_stored, buffers.turned);
  return {region.image, region.left - all.left, region.top - all.top, region.shrink};
}

ImageRegion ImageReader::decode(const Box& wanted, int64_t shrink, DecodeBuffers& buffers) {
  if (!decoder_) return {{&bytes_.front(), stored_shape_}};
  if (tile_ && buffers.tiled == tile_->whole) return buffers.of_tiled;
  buffers.tiled.reset();
  if (!tile_) return decoder_->decode(wanted, shrink, buffers.decoded);
  buffers.of_tiled = decoder_->decode_part(wanted, buffers.decoded);
  const ImageShape& got = buffers.of_tiled.image.shape;
  const bool is_whole = got.width == decoder_->shape.width && got.height == decoder_->shape.height;
  if (is_whole && buffers.decoded.starts_at(buffers.of_tiled.image.pixels)) buffers.tiled = tile_->whole;
  return buffers.of_tiled;
}

Image ImageReader::treat_values(Image image, DecodeBuffers& buffers) {
  const Image marked = image;
  image = treat_no_data(image, buffers.filled);
  if (has_alpha() && rules_.alpha != PixelRules::Alpha::kKeep) image = treat_alpha(image, buffers.opaque);
  if (rules_.stretches()) {
    check_floats(image);
    const Measurements values{image, marked, rules_.keeps_no_data ? std::nullopt : no_data_mark(), 0,
                              image.shape.channels};
    const std::optional<ValueRange> own = rules_.uses_file_window ? decoder_->window : std::nullopt;
    return stretch(values, rules_, own ? std::vector{*own} : rules_.windows, buffers.mapped);
  }
  if (rules_.range && image.shape.depth != Depth::kU8) image = map_range(image, *rules_.range, buffers.mapped);
  check_floats(image);
  return image;
}

std::optional<double> ImageReader::no_data_mark() const {
  return decoder_ && (decoder_->has_replaced_marks || !rules_.no_data) ? decoder_->no_data : rules_.no_data;
}

// A mark among 8 or 16 bits is a level like any other, and does no harm. Among floats it is far from all that is real.
Image ImageReader::treat_no_data(const Image& image, Buffer& buffer) {
  const bool is_ruled = rules_.no_data || rules_.fill;
  const std::optional<double> mark = no_data_mark();
  const bool is_float = image.shape.depth == Depth::kF32;
  if (rules_.keeps_no_data || !(mark || (is_ruled && is_float)) || !has_marks(image, mark)) return image;
  if (!is_ruled && (*mark != 0 || has_marks(image, std::nullopt))) assumed_ = {.no_data = mark, .fills = is_float};
  return is_ruled || is_float ? fill_marks(image, mark, rules_.fill.value_or(0), buffer) : image;
}

// The colour under a transparent pixel is whatever the encoder left there, so alpha is dropped only if a rule says so.
Image ImageReader::treat_alpha(const Image& image, Buffer& buffer) {
  if (rules_.alpha == PixelRules::Alpha::kDrop || is_opaque(image)) return drop_alpha(image, buffer);
  assumed_.composites = !rules_.alpha;
  return lay_over_white(image, decoder_->is_premultiplied, buffer);
}

Assumed ImageReader::assumed() {
  Assumed all = assumed_;
  if (decoder_ && !rules_.pages) all.pages = decoder_->count_pages();
  all.ignores_scale = decoder_ && decoder_->has_unused_scale && !rules_.applies_tiff_scale.has_value();
  return all;
}

}  // namespace core
