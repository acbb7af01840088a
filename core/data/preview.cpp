#include "core/data/preview.hpp"

#include <algorithm>
#include <cmath>

#include "core/data/codecs/png.hpp"
#include "core/data/loader.hpp"

namespace core {
namespace {

constexpr int64_t kGap = 4;
constexpr int64_t kSmallestCell = 96;
constexpr uint8_t kPaper = 255;

class Sheet {
 public:
  explicit Sheet(const ImageShape& shape) : shape_(shape), pixels_(static_cast<size_t>(shape.bytes()), kPaper) {}

  // `view` is one image, whose values from `black` to `white` are shown.
  void paste(const TensorView& view, int64_t left, int64_t top, int64_t zoom, float black, float white) {
    const int64_t channels = view.shape[1];
    const int64_t size = view.shape[2];
    for (int64_t y = 0; y < size * zoom; ++y) {
      for (int64_t x = 0; x < size * zoom; ++x) {
        const float* const from = view.floats() + (((y / zoom * size) + (x / zoom)) * channels);
        for (int64_t channel = 0; channel < 3; ++channel) {
          const float value = (from[std::min(channel, channels - 1)] - black) / std::max(white - black, 1e-30F);
          pixels_[((((top + y) * shape_.width) + left + x) * 3) + channel] =
              static_cast<uint8_t>(std::lround(255 * std::clamp(value, 0.0F, 1.0F)));
        }
      }
    }
  }

  std::string png() const { return encode_png({pixels_.data(), shape_}); }

 private:
  ImageShape shape_;
  std::vector<uint8_t> pixels_;
};

}  // namespace

Preview draw_preview(const Dataset& data, Settings settings, InputFormat format, int64_t images) {
  for (View& view : settings.views) {
    if (view.normalization() != nullptr) view.operations.pop_back();
  }
  settings.views.emplace_back();  // last, so that the others keep their random numbers
  const int64_t zoom = (kSmallestCell + format.size - 1) / format.size;
  int64_t cell = 0;
  int64_t width = kGap;
  for (const View& view : settings.views) {
    cell = std::max(cell, view.size(format.size) * zoom);
    width += (view.size(format.size) * zoom) + kGap;
  }
  images = std::min(images, data.size());
  const ImageShape shape{kGap + (images * (cell + kGap)), width, 3};
  if (shape.height * shape.width > kMaxPixels)
    throw Refusal(Problem{"the preview would be past the limit of " + std::to_string(kMaxPixels) + " pixels",
                          "give a lower --images"});

  Loader loader(data, settings, format, {data.size(), images, 1, 0});
  Batch& batch = loader.next();
  std::ranges::rotate(batch.views, batch.views.end() - 1);
  Sheet sheet(shape);
  for (int64_t row = 0; row < images; ++row) {
    const TensorView centre = rows_of(batch.views[0], row, 1);
    const auto [least, most] = std::ranges::minmax(std::span(centre.floats(), static_cast<size_t>(centre.count())));
    const bool stretches = data.shape().depth != Depth::kU8;
    int64_t left = kGap;
    for (const TensorView& view : batch.views) {
      sheet.paste(rows_of(view, row, 1), left, kGap + (row * (cell + kGap)), zoom, stretches ? least : 0,
                  stretches ? most : 1);
      left += (view.shape[2] * zoom) + kGap;
    }
  }
  return {sheet.png(), batch.indices};
}

}  // namespace core
