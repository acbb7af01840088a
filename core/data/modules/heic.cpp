#include <libheif/heif.h>

#include <algorithm>
#include <array>

#include "core/data/modules/boxes.hpp"
#include "core/data/modules/module.hpp"

#if LIBHEIF_HAVE_VERSION(1, 16, 0)
#include <libheif/heif_properties.h>
#endif

namespace core {
namespace {

void check(const heif_error& error) {
  if (error.code != heif_error_Ok) fail_to_decode("a HEIC", error.message);
}

// Which of the decoded pixels are meant to be seen, and how. As in EXIF, they are mirrored and then transposed.
struct HeifPlacement {
  Box part;
  bool is_left_to_libheif = false;
  bool mirrors_x = false;
  bool mirrors_y = false;
  bool transposes = false;

  void flip(bool left_and_right) { (left_and_right != transposes ? mirrors_x : mirrors_y) ^= true; }

  void turn_against_the_clock() {
    transposes = !transposes;
    flip(false);
  }

  // The borders are those of the image as it has been turned so far.
  void crop(int64_t left, int64_t top, int64_t right, int64_t bottom) {
    if (transposes) std::swap(left, top);
    if (transposes) std::swap(right, bottom);
    if (std::min({left, top, right, bottom}) < 0) return;
    part = {part.left + (mirrors_x ? right : left), part.top + (mirrors_y ? bottom : top), part.width - left - right,
            part.height - top - bottom};
  }

  int orientation() const {
    constexpr std::array<int, 8> kKnown = {1, 2, 4, 3, 5, 8, 6, 7};
    return kKnown[(mirrors_x ? 1 : 0) + (mirrors_y ? 2 : 0) + (transposes ? 4 : 0)];
  }
};

// libheif 1.19 shifts the colours of an image that it both crops and mirrors. Before 1.16, it alone can do either.
HeifPlacement placement_of([[maybe_unused]] heif_context* context, const heif_image_handle* handle) {
#if LIBHEIF_HAVE_VERSION(1, 16, 0)
  HeifPlacement placement{{0, 0, heif_image_handle_get_ispe_width(handle), heif_image_handle_get_ispe_height(handle)}};
  const heif_item_id item = heif_image_handle_get_item_id(handle);
  std::array<heif_property_id, 8> steps{};
  const int count = heif_item_get_transformation_properties(context, item, steps.data(), steps.size());
  for (int i = 0; i < count; ++i) {
    const heif_item_property_type type = heif_item_get_property_type(context, item, steps[i]);
    if (type == heif_item_property_type_transform_mirror) {
      placement.flip(heif_item_get_property_transform_mirror(context, item, steps[i]) ==
                     heif_transform_mirror_direction_horizontal);
    } else if (type == heif_item_property_type_transform_rotation) {
      for (int turns = heif_item_get_property_transform_rotation_ccw(context, item, steps[i]) / 90; turns > 0; --turns)
        placement.turn_against_the_clock();
    } else if (type == heif_item_property_type_transform_crop) {
      std::array<int, 2> size = {static_cast<int>(placement.part.width), static_cast<int>(placement.part.height)};
      if (placement.transposes) std::swap(size[0], size[1]);
      check_limits({size[1], size[0], 1});
      std::array<int, 4> borders{};
      heif_item_get_property_transform_crop_borders(context, item, steps[i], size[0], size[1], borders.data(),
                                                    &borders[1], &borders[2], &borders[3]);
      placement.crop(borders[0], borders[1], borders[2], borders[3]);
    }
  }
  return placement;
#else
  return {{0, 0, heif_image_handle_get_width(handle), heif_image_handle_get_height(handle)}, true};
#endif
}

// The file's primary image. libheif joins its tiles.
class Heic : public Decoder {
 public:
  explicit Heic(std::string_view bytes) {
    if (!context_) throw std::bad_alloc();
    check_boxes_are_whole(bytes);
    heif_context_set_max_decoding_threads(context_.get(), 0);
    check(heif_context_read_from_memory_without_copy(context_.get(), bytes.data(), bytes.size(), nullptr));
    heif_image_handle* handle = nullptr;
    check(heif_context_get_primary_image_handle(context_.get(), &handle));
    handle_.reset(handle);
    placement_ = placement_of(context_.get(), handle);
    orientation = placement_.orientation();
    shape = {placement_.part.height, placement_.part.width, 3,
             heif_image_handle_get_luma_bits_per_pixel(handle) > 8 ? Depth::kU16 : Depth::kU8};
    has_alpha = heif_image_handle_has_alpha_channel(handle) != 0;
    is_premultiplied = heif_image_handle_is_premultiplied_alpha(handle) != 0;
  }

  ImageRegion decode(const Box& wanted, int64_t /*shrink*/, Buffer& buffer) override {
    const HeifImage image = decode_whole();
    const ImageShape part{wanted.height, wanted.width, shape_with_alpha().channels, shape.depth};
    int stride = 0;
    const uint8_t* const plane = heif_image_get_plane_readonly(image.get(), heif_channel_interleaved, &stride);
    const int bits = heif_image_get_bits_per_pixel_range(image.get(), heif_channel_interleaved);
    if (plane == nullptr || bits < 8 || bits > 16 ||
        heif_image_get_width(image.get(), heif_channel_interleaved) < placement_.part.right() ||
        heif_image_get_height(image.get(), heif_channel_interleaved) < placement_.part.bottom())
      throw BadImage("is a HEIC whose pixels are not those that its header describes");
    auto* const pixels = buffer.hold<uint8_t>(part.bytes());
    for (int64_t y = 0; y < part.height; ++y) {
      std::copy_n(plane + ((placement_.part.top + wanted.top + y) * stride) +
                      ((placement_.part.left + wanted.left) * part.pixel_bytes()),
                  part.row_bytes(), pixels + (y * part.row_bytes()));
    }
    if (shape.depth == Depth::kU16) stretch(reinterpret_cast<uint16_t*>(pixels), part.values(), bits);
    return {{pixels, part}, wanted.left, wanted.top};
  }

 private:
  using HeifImage = std::unique_ptr<heif_image, void (*)(const heif_image*)>;

  HeifImage decode_whole() const {
    const heif_chroma narrow = has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
    const heif_chroma wide = has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE;
    const std::unique_ptr<heif_decoding_options, void (*)(heif_decoding_options*)> options(
        heif_decoding_options_alloc(), heif_decoding_options_free);
    options->ignore_transformations = placement_.is_left_to_libheif ? 0 : 1;
    heif_image* image = nullptr;
    const heif_error error = heif_decode_image(handle_.get(), &image, heif_colorspace_RGB,
                                               shape.depth == Depth::kU8 ? narrow : wide, options.get());
    HeifImage owned(image, heif_image_release);
    check(error);
    return owned;
  }

  // Ten or twelve bits of a photograph go from black to white, and are no measurement.
  static void stretch(uint16_t* values, int64_t count, int bits) {
    for (int64_t i = 0; i < count; ++i)
      values[i] = static_cast<uint16_t>((values[i] << (16 - bits)) | (values[i] >> ((2 * bits) - 16)));
  }

  std::unique_ptr<heif_context, void (*)(heif_context*)> context_{heif_context_alloc(), heif_context_free};
  std::unique_ptr<heif_image_handle, void (*)(const heif_image_handle*)> handle_{nullptr, heif_image_handle_release};
  HeifPlacement placement_;
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& /*rules*/) {
  // Some systems keep the HEVC decoder in a plug-in, which this loads.
  [[maybe_unused]] static const heif_error started = heif_init(nullptr);
  return new core::Heic(bytes);
}
