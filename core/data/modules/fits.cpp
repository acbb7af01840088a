#include <algorithm>
#include <cmath>
#include <limits>

#include "core/data/modules/fits_file.hpp"
#include "core/data/modules/module.hpp"

namespace core {
namespace {

// The first image of the file, with the planes of a cube as channels. Further images of its size are its pages.
class Fits : public Decoder {
 public:
  Fits(std::string_view bytes, std::optional<PixelRules::Pages> pages) : file_(bytes) {
    const std::optional<FitsImage> first = file_.image_after(0);
    if (!first) {
      throw BadImage(file_.has_unread_end()
                         ? "is cut off or damaged before its first image"
                         : "is a FITS file of tables or spectra, expected an image of two axes or more");
    }
    images_ = {*first};
    shape = first->shape;
    no_data = first->is_float ? NAN : first->blank;
    if (pages == PixelRules::Pages::kChannels) stack_pages();
  }

  ImageRegion decode(const Box& wanted, int64_t /*shrink*/, Buffer& buffer) override {
    const ImageShape part{wanted.height, wanted.width, shape.channels, shape.depth};
    char* const pixels = buffer.hold(part.bytes());
    int64_t channel = 0;
    for (const FitsImage& image : images_) {
      for (int64_t plane = 0; plane < image.shape.channels; ++plane, ++channel)
        with_type_of(part.depth,
                     [&]<class T>(T) { read(image, plane, wanted, reinterpret_cast<T*>(pixels) + channel); });
    }
    return {{pixels, part}, wanted.left, wanted.top};
  }

  Box block() const override { return images_[0].block; }

  // What is one block is decoded whole, and so serves all its tiles.
  ImageRegion decode_part(const Box& wanted, Buffer& buffer) override {
    return decode(block() == Box{0, 0, shape.width, shape.height} ? block() : wanted, 1, buffer);
  }

  // Damage after the first image does not concern a run that uses no other.
  int64_t count_pages() override {
    try {
      return std::ssize(find_pages());
    } catch (const BadImage&) {
      return 1;
    }
  }

 private:
  std::vector<FitsImage> find_pages() {
    std::vector<FitsImage> pages = {images_[0]};
    for (auto next = file_.image_after(pages[0].number); next && std::ssize(pages) <= kMaxChannels;
         next = file_.image_after(next->number)) {
      if (next->shape.height == shape.height && next->shape.width == shape.width) pages.push_back(*next);
    }
    return pages;
  }

  // Each page may have a blank of its own, so all become NaN.
  void stack_pages() {
    images_ = find_pages();
    if (file_.has_unread_end()) throw BadImage("is cut off or damaged after its first image");
    if (images_.size() == 1) return;
    shape.channels = 0;
    for (const FitsImage& image : images_) {
      shape.channels += image.shape.channels;
      if (image.is_float || image.blank) no_data = NAN;
      if (image.shape.depth != shape.depth || no_data) shape.depth = Depth::kF32;
    }
  }

  // In bands of rows, since CFITSIO is asked for doubles. It would refuse one that no float can hold.
  template <class T>
  void read(const FitsImage& image, int64_t plane, const Box& wanted, T* out) {
    constexpr int64_t kValuesAtOnce = 1 << 20;
    constexpr double kLargest = std::numeric_limits<T>::max();
    constexpr double kLeast = std::numeric_limits<T>::lowest();
    const int64_t rows = std::clamp<int64_t>(kValuesAtOnce / wanted.width, 1, wanted.height);
    auto* const values = band_.hold<double>(rows * wanted.width);
    for (int64_t top = wanted.top; top < wanted.bottom(); top += rows) {
      const Box band{wanted.left, top, wanted.width, std::min(rows, wanted.bottom() - top)};
      file_.read(image, plane, band, no_data.value_or(0), values);
      for (int64_t i = 0; i < band.height * band.width; ++i, out += shape.channels)
        *out = static_cast<T>(std::clamp(values[i], kLeast, kLargest));
    }
  }

  FitsFile file_;
  std::vector<FitsImage> images_;
  Buffer band_;
};

}  // namespace
}  // namespace core

core::Decoder* sslrun_open_image(std::string_view bytes, const core::PixelRules& rules) {
  return new core::Fits(bytes, rules.pages);
}
