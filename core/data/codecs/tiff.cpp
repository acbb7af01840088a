#include <algorithm>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/tiff_page.hpp"
#include "core/data/codecs/tiff_scale.hpp"

namespace core {
namespace {

constexpr uint32_t kGeoKeyDirectory = 34735;  // libtiff knows this tag only once it has met it in a file
constexpr uint32_t kMostBlocksChecked = 1 << 24;

// The first page, or all pages of its size as channels.
class Tiff : public Decoder {
 public:
  Tiff(std::string_view bytes, const PixelRules& rules) : file_(bytes) {
    const TiffPage first(file_);
    shape = first.shape;
    block_ = first.block();
    no_data = first.no_data;
    is_georeferenced = TIFFFindField(file_.get(), kGeoKeyDirectory, TIFF_ANY) != nullptr;
    orientation = std::clamp<int>(file_.field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    if (rules.pages == PixelRules::Pages::kChannels) stack_pages();
    if (places_.empty()) scale.add_page(file_, shape.channels);
    has_unused_scale = scale.is_declared();
    has_alpha = places_.size() <= 1 && first.alpha != EXTRASAMPLE_UNSPECIFIED;
    is_premultiplied = first.alpha == EXTRASAMPLE_ASSOCALPHA;
    if (has_alpha) --shape.channels;
    if (!has_alpha) bands_ = rules.bands;
  }

  // The rules for pixels look at all that is decoded, and what they find must not hang on the crops.
  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    return decode_part({0, 0, shape.width, shape.height}, buffer);
  }

  Box block() const override { return block_; }

  ImageRegion decode_part(const Box& wanted, Buffer& buffer) override {
    const bool has_parts = block_.width < shape.width || block_.height < shape.height;
    const Box box = has_parts ? wanted : Box{0, 0, shape.width, shape.height};
    const ImageShape part{box.height, box.width, shape_with_alpha().channels, shape.depth};
    TiffTarget target{buffer.hold(part.bytes()), part, 0, box.left, box.top, bands_};
    if (!bands_.empty()) std::fill_n(target.pixels, part.bytes(), 0);
    if (places_.empty()) TiffPage(file_).read(target);
    for (const uint64_t place : places_) {
      file_.turn_to(place);
      const TiffPage page(file_);
      page.read(target);
      target.first_channel += page.shape.channels;
    }
    return {{target.pixels, part}, box.left, box.top};
  }

  void check_is_whole() const override {
    for (uint32_t block = 0, count = std::min(file_.count_blocks(), kMostBlocksChecked); block < count; ++block)
      file_.stored_block(block);
  }

  int64_t count_pages() override { return std::ssize(places_.empty() ? file_.find_pages().places : places_); }

  TiffScale scale;

 private:
  void stack_pages() {
    TiffFile::PageList pages = file_.find_pages();
    if (!pages.is_whole) file_.fail();
    places_ = std::move(pages.places);
    shape.channels = 0;
    for (const uint64_t place : places_) {
      file_.turn_to(place);
      const TiffPage page(file_);
      block_ = {0, 0, std::max(block_.width, page.block().width), std::max(block_.height, page.block().height)};
      if (page.shape.depth != shape.depth)
        throw BadImage("has pages of different depths, which data.pages cannot make channels");
      shape.channels += page.shape.channels;
      scale.add_page(file_, page.shape.channels);
    }
  }

  TiffFile file_;
  Box block_;
  std::vector<int64_t> bands_;
  std::vector<uint64_t> places_;  // of the pages, if they are channels
};

}  // namespace

std::unique_ptr<Decoder> open_tiff(std::string_view bytes, const PixelRules& rules) {
  auto tiff = std::make_unique<Tiff>(bytes, rules);
  if (!tiff->has_unused_scale || !rules.applies_tiff_scale.value_or(false)) return tiff;
  TiffScale scale = std::move(tiff->scale);
  return in_physical_units(std::move(tiff), std::move(scale), rules);
}

}  // namespace core
