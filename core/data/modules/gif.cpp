#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/data/modules/module.hpp"

namespace core {
namespace {

// The first frame, at its place on the file's canvas.
class Gif : public Decoder {
 public:
  explicit Gif(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    file_.reset(DGifOpen(this, read, &error));
    if (!file_) fail(error);
    find_first_frame();
    const GifImageDesc& frame = file_->Image;
    if (frame.Width < 1 || frame.Height < 1) throw BadImage("has no pixels");
    shape = {std::max(file_->SHeight, frame.Top + frame.Height), std::max(file_->SWidth, frame.Left + frame.Width), 3};
    has_alpha = transparent_ != NO_TRANSPARENT_COLOR;
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    const ImageShape whole = shape_with_alpha();
    const std::vector<GifPixelType> indices = read_indices();
    const std::array<Colour, 256> colours = palette();
    auto* const pixels = buffer.hold<uint8_t>(whole.values());
    uint8_t* next = pixels;
    for (const GifPixelType index : indices) next = std::copy_n(colours[index].data(), whole.channels, next);
    return {{pixels, whole}};
  }

 private:
  using Colour = std::array<uint8_t, 4>;

  struct Close {
    void operator()(GifFileType* file) const { DGifCloseFile(file, nullptr); }
  };

  static int read(GifFileType* file, GifByteType* out, int count) {
    Gif& gif = *static_cast<Gif*>(file->UserData);
    const size_t copied = gif.rest_.copy(reinterpret_cast<char*>(out), static_cast<size_t>(count));
    gif.rest_.remove_prefix(copied);
    gif.is_cut_off_ |= copied < static_cast<size_t>(count);
    return static_cast<int>(copied);
  }

  [[noreturn]] void fail(int error) const {
    const char* const why = GifErrorString(error);
    if (is_cut_off_) throw BadImage(kCutOff);
    fail_to_decode("a GIF", why != nullptr ? why : "it is damaged");
  }

  void check(int status) const {
    if (status == GIF_ERROR) fail(file_->Error);
  }

  void find_first_frame() {
    for (GifRecordType record = UNDEFINED_RECORD_TYPE; record != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(file_.get(), &record));
      if (record == TERMINATE_RECORD_TYPE) throw BadImage("is a GIF without a frame");
      if (record == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(file_.get()));
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(file_.get(), &code, &block));
    GraphicsControlBlock control{};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      transparent_ = control.TransparentColor;
    while (block != nullptr) check(DGifGetExtensionNext(file_.get(), &block));
  }

  // Around the frame, Pillow has the transparent colour, or else the first.
  std::vector<GifPixelType> read_indices() {
    std::vector<GifPixelType> indices(static_cast<size_t>(shape.height * shape.width),
                                      static_cast<GifPixelType>(std::max(transparent_, 0)));
    const GifImageDesc& frame = file_->Image;
    const auto read_rows = [&](int first, int step) {
      for (int64_t y = first; y < frame.Height; y += step)
        check(DGifGetLine(file_.get(), &indices[((frame.Top + y) * shape.width) + frame.Left], frame.Width));
    };
    if (frame.Interlace) {
      for (const auto& [first, step] : {std::pair(0, 8), {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
    } else {
      read_rows(0, 1);
    }
    return indices;
  }

  // Without one, the indices are levels of grey.
  std::array<Colour, 256> palette() const {
    const ColorMapObject* const map = file_->Image.ColorMap != nullptr ? file_->Image.ColorMap : file_->SColorMap;
    std::array<Colour, 256> colours{};
    for (int index = 0; index < std::ssize(colours); ++index) {
      const auto grey = static_cast<uint8_t>(map == nullptr ? index : 0);
      const GifColorType colour =
          map != nullptr && index < map->ColorCount ? map->Colors[index] : GifColorType{grey, grey, grey};
      colours[index] = {colour.Red, colour.Green, colour.Blue, static_cast<uint8_t>(index == transparent_ ? 0 : 255)};
    }
    return colours;
  }

  std::string_view rest_;
  bool is_cut_off_ = false;
  int transparent_ = NO_TRANSPARENT_COLOR;
  std::unique_ptr<GifFileType, Close> file_;
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& /*rules*/) {
  return new core::Gif(bytes);
}
