#include <algorithm>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/tiff_page.hpp"

namespace core {
namespace {

// The first page, or all pages of its size as channels.
class Tiff : public Decoder {
 public:
  Tiff(std::string_view bytes, PixelRules::Pages pages) : file_(bytes) {
    const TiffPage first(file_);
    shape = first.shape;
    no_data = first.no_data;
    orientation = std::clamp<int>(file_.field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    if (pages == PixelRules::Pages::kChannels) stack_pages();
    has_alpha = places_.size() <= 1 && first.alpha != EXTRASAMPLE_UNSPECIFIED;
    is_premultiplied = first.alpha == EXTRASAMPLE_ASSOCALPHA;
    if (has_alpha) --shape.channels;
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    const ImageShape whole = shape_with_alpha();
    char* const pixels = buffer.hold(whole.bytes());
    if (places_.empty()) TiffPage(file_).read(whole, 0, pixels);
    int64_t channel = 0;
    for (const uint64_t place : places_) {
      file_.turn_to(place);
      const TiffPage page(file_);
      page.read(whole, channel, pixels);
      channel += page.shape.channels;
    }
    return {{pixels, whole}};
  }

  int64_t count_pages() override { return std::ssize(places_.empty() ? file_.find_pages().places : places_); }

 private:
  void stack_pages() {
    TiffFile::PageList pages = file_.find_pages();
    if (!pages.is_whole) file_.fail();
    places_ = std::move(pages.places);
    shape.channels = 0;
    for (const uint64_t place : places_) {
      file_.turn_to(place);
      const ImageShape page = TiffPage(file_).shape;
      if (page.depth != shape.depth)
        throw BadImage("has pages of different depths, which data.pages cannot make channels");
      shape.channels += page.channels;
    }
  }

  TiffFile file_;
  std::vector<uint64_t> places_;  // of the pages, if they are channels
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(std::string_view bytes, PixelRules::Pages pages) {
  return std::make_unique<Tiff>(bytes, pages);
}

}  // namespace core
