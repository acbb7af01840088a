#include "core/data/codecs/png.hpp"

#include <png.h>

#include <cstring>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {
namespace {

// The chunk may follow the pixels, where libpng would come to it too late.
std::string_view find_exif(std::string_view bytes) {
  constexpr uint64_t kSignature = 8;
  constexpr uint64_t kFrame = 12;  // a chunk's length, name and checksum
  for (uint64_t at = kSignature; lies_within(bytes, at, kFrame); at += kFrame + number_at<uint32_t>(bytes, at, true)) {
    if (bytes.substr(at + 4, 4) == "eXIf") return bytes.substr(at + 8, number_at<uint32_t>(bytes, at, true));
  }
  return {};
}

class Png : public Decoder {
 public:
  ~Png() override { png_destroy_read_struct(&state_, &info_, nullptr); }

  void read_header(std::string_view bytes) {
    rest_ = bytes;
    state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(state_);
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(state_, this, give);
      png_set_user_limits(state_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // all but those that make the pixels
      png_read_info(state_, info_);
    });
    shape = {png_get_image_height(state_, info_), png_get_image_width(state_, info_),
             (png_get_color_type(state_, info_) & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1,
             png_get_bit_depth(state_, info_) == 16 ? Depth::kU16 : Depth::kU8};
    has_alpha = (png_get_color_type(state_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                png_get_valid(state_, info_, PNG_INFO_tRNS) != 0;
    orientation = exif_orientation(find_exif(bytes));
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    int passes = 0;
    guarded([&] {
      png_set_expand(state_);
      png_set_swap(state_);
      passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
    });
    const auto stride = static_cast<int64_t>(png_get_rowbytes(state_, info_));
    if (stride != shape_with_alpha().row_bytes()) throw BadImage("is a PNG whose transparency is damaged");
    auto* const pixels = buffer.hold<uint8_t>(shape.height * stride);
    guarded([&] {
      for (int64_t row = 0; row < passes * shape.height; ++row)
        png_read_row(state_, pixels + (row % shape.height * stride), nullptr);
    });
    return {{pixels, shape_with_alpha()}};
  }

 private:
  // `step` must own nothing, since a failure jumps out of it.
  template <class Step>
  void guarded(const Step& step) {
    if (setjmp(png_jmpbuf(state_)) == 0) return step();
    throw BadImage(message_ == kCutOff ? message_ : "is a PNG that cannot be decoded: " + message_);
  }

  static void fail(png_structp state, png_const_charp message) {
    static_cast<Png*>(png_get_error_ptr(state))->message_ = message;
    png_longjmp(state, 1);
  }

  static void give(png_structp state, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<Png*>(png_get_io_ptr(state))->rest_;
    if (count > rest.size()) png_error(state, kCutOff);
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  png_structp state_ = nullptr;
  png_infop info_ = nullptr;
  std::string_view rest_;
  std::string message_;
};

}  // namespace

std::unique_ptr<Decoder> open_png(std::string_view bytes) {
  auto png = std::make_unique<Png>();
  png->read_header(bytes);
  return png;
}

std::string encode_png(const Image& image) {
  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = static_cast<png_uint_32>(image.shape.width);
  header.height = static_cast<png_uint_32>(image.shape.height);
  header.format = image.shape.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, 0);
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, image.pixels, 0, nullptr) == 0)
    throw std::runtime_error(std::string("a PNG cannot be made: ") + header.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace core
