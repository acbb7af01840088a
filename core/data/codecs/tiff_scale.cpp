#include "core/data/codecs/tiff_scale.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/data/codecs/pixel_edits.hpp"

namespace core {
namespace {

// The finite number that comes straight after `lead`.
template <class Number>
std::optional<Number> number_after(std::string_view text, std::string_view lead) {
  const size_t at = text.find(lead);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" +", at + lead.size())));
  Number number = 0;
  const bool is_read = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  return is_read && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

class ScaledTiff : public Decoder {
 public:
  ScaledTiff(std::unique_ptr<Decoder> stored, TiffScale scale, const PixelRules& rules)
      : stored_(std::move(stored)), scale_(std::move(scale)) {
    shape = stored_->shape;
    orientation = stored_->orientation;
    has_alpha = stored_->has_alpha;
    is_premultiplied = stored_->is_premultiplied;
    is_georeferenced = stored_->is_georeferenced;
    if (has_alpha) scale_.take_last_as_alpha(white_of(shape.depth));
    shape.depth = Depth::kF32;
    if (!rules.keeps_no_data) mark_ = rules.no_data ? rules.no_data : stored_->no_data;
    if (mark_) no_data = NAN;
    has_replaced_marks = mark_.has_value();
  }

  ImageRegion decode(const Box& wanted, int64_t shrink, Buffer& buffer) override {
    return scaled(stored_->decode(wanted, shrink, unscaled_), buffer);
  }

  ImageRegion decode_part(const Box& wanted, Buffer& buffer) override {
    return scaled(stored_->decode_part(wanted, unscaled_), buffer);
  }

  Box block() const override { return stored_->block(); }
  void check_is_whole() const override { stored_->check_is_whole(); }
  int64_t count_pages() override { return stored_->count_pages(); }

 private:
  ImageRegion scaled(ImageRegion region, Buffer& buffer) const {
    region.image = scale_.apply(region.image, mark_, buffer);
    return region;
  }

  std::unique_ptr<Decoder> stored_;
  TiffScale scale_;
  std::optional<double> mark_;
  Buffer unscaled_;
};

}  // namespace

// GDAL writes a flat list of <Item name="SCALE" sample="0" role="scale">0.0001</Item>, and escapes all other text.
void TiffScale::add_page(const TiffFile& file, int64_t bands) {
  constexpr uint32_t kGdalMetadata = 42112;
  const int64_t first = std::ssize(bands_);
  bands_.resize(static_cast<size_t>(first + bands));
  const std::string_view text = file.private_text(kGdalMetadata);
  for (size_t at = 0; (at = text.find("<Item ", at)) != std::string_view::npos; ++at) {
    const std::string_view item = text.substr(at, text.find('<', at + 1) - at);
    const std::string_view tag = item.substr(0, item.find('>'));
    const std::optional<int64_t> band = number_after<int64_t>(tag, " sample=\"");
    const std::optional<double> value = number_after<double>(item, ">");
    if (!band || *band < 0 || *band >= bands || !value) continue;
    if (tag.find(" role=\"scale\"") != std::string_view::npos) bands_[first + *band].scale = *value;
    if (tag.find(" role=\"offset\"") != std::string_view::npos) bands_[first + *band].offset = *value;
  }
}

bool TiffScale::is_declared() const {
  return std::ranges::any_of(bands_, [](const Band& band) { return band.scale != 1 || band.offset != 0; });
}

Image TiffScale::apply(const Image& image, std::optional<double> mark, Buffer& buffer) const {
  ImageShape shape = image.shape;
  shape.depth = Depth::kF32;
  auto* const pixels = buffer.hold<float>(shape.values());
  const float missing = nearest_float(mark.value_or(NAN));
  with_type_of(image.shape.depth, [&]<class T>(T) {
    const T* from = static_cast<const T*>(image.pixels);
    for (float* to = pixels; to < pixels + shape.values();) {
      for (const Band& band : bands_) {
        const auto value = static_cast<float>(*from++);
        const bool is_usable = value != missing && std::abs(value) < kLeastUnusable;
        *to++ = is_usable ? nearest_float((value * band.scale) + band.offset) : NAN;
      }
    }
  });
  return {pixels, shape};
}

std::unique_ptr<Decoder> in_physical_units(std::unique_ptr<Decoder> stored, TiffScale scale, const PixelRules& rules) {
  return std::make_unique<ScaledTiff>(std::move(stored), std::move(scale), rules);
}

}  // namespace core
