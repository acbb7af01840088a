#include "core/data/views/render.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace core {
namespace {

using Kind = Edit::Kind;

// A decoder shrinks with a box filter. With this much left for the triangle to do, the two give all but the same view.
constexpr int64_t kLeastResizeAfterShrinking = 3;
constexpr float kBlurReach = 3;  // in sigmas
constexpr float kNegligibleWeight = 1e-7F;

// Edits of single pixels wait in `colour_ops_` until something needs their result, and then share one pass.
class ViewRenderer {
 public:
  PlanarImage render(const ImageRegion& region, const ViewParams& params, int64_t size, int64_t channels) {
    const ImageShape& shape = region.image.shape;
    capacity_ = PlanarImage::pitch_for(size) * std::max(channels, shape.channels);
    image_ = {memory_.hold<float>(capacity_), size, shape.channels};
    channels_ = channels;
    clips_ = shape.depth != Depth::kF32;
    colour_ops_.clear();
    resize(region, params);
    if (shape.channels > channels) make_grey();
    for (const Edit& edit : params.edits) follow(edit);
    if (!colour_ops_.empty()) apply_colour_ops();
    return image_;
  }

 private:
  void resize(const ImageRegion& region, const ViewParams& params) {
    const auto shrunk = [&](int64_t length) {
      return static_cast<double>(length) / static_cast<double>(region.shrink);
    };
    const Box& crop = params.crop;
    rows_.lay_out(shrunk(crop.top - region.top), shrunk(crop.height), image_.size, params.mirrors_y, 1,
                  params.is_bicubic);
    columns_.lay_out(shrunk(crop.left - region.left), shrunk(crop.width), image_.size, params.mirrors_x,
                     1 / white_of(region.image.shape.depth), params.is_bicubic);
    resample(region.image, rows_, columns_, image_);
    // A cubic overshoots, and any edit of the colours clips.
    if (params.is_bicubic && clips_) colour_ops_.push_back({Kind::kBrightness, 1});
  }

  void follow(const Edit& edit) {
    switch (edit.kind) {
      case Kind::kBrightness:
      case Kind::kSolarize: return colour_ops_.push_back({edit.kind, edit.amount});
      case Kind::kSaturation:
      case Kind::kHue:
        if (image_.channels == 3) colour_ops_.push_back({edit.kind, edit.amount});
        return;
      case Kind::kContrast: {
        const float mean = apply_colour_ops();
        return colour_ops_.push_back({edit.kind, edit.amount, mean});
      }
      case Kind::kGrey: return make_grey();
      case Kind::kBlur: return blur_by(edit.amount);
      case Kind::kRotate: return rotate_by(edit.amount);
      case Kind::kNoise: return make_noisy(edit);
    }
  }

  // Gives the mean grey.
  float apply_colour_ops() {
    const float mean = recolour(image_, colour_ops_, clips_);
    colour_ops_.clear();
    return mean;
  }

  void make_grey() {
    if (image_.channels != 3) return;
    colour_ops_.push_back({Kind::kSaturation, 0});
    apply_colour_ops();
    image_.channels = 1;
  }

  // Gives the image as it was, and leaves a blank one in its place.
  PlanarImage take_image() {
    if (!colour_ops_.empty()) apply_colour_ops();
    std::swap(memory_, other_memory_);
    return std::exchange(image_, {memory_.hold<float>(capacity_), image_.size, image_.channels});
  }

  void blur_by(float sigma) {
    const auto radius = std::min(image_.size - 1, static_cast<int64_t>(std::ceil(kBlurReach * sigma)));
    weights_.assign(1, 1);
    for (int64_t far = 1; far <= radius; ++far) {
      const float weight = std::exp(-0.5F * static_cast<float>(far * far) / (sigma * sigma));
      if (weight > kNegligibleWeight) weights_.push_back(weight);
    }
    if (weights_.size() == 1) return;
    const float sum = (2 * std::accumulate(weights_.begin(), weights_.end(), 0.0F)) - 1;
    for (float& weight : weights_) weight /= sum;
    const PlanarImage from = take_image();
    blur(from, weights_, image_);
  }

  void rotate_by(float degrees) {
    const double angle = degrees * std::numbers::pi / 180;
    const bool is_square = std::fmod(degrees, 90.0F) == 0;
    const auto exact = [&](double value) { return static_cast<float>(is_square ? std::round(value) : value); };
    const PlanarImage from = take_image();
    rotate(from, exact(std::cos(angle)), exact(std::sin(angle)), image_);
  }

  // Each channel gets noise of its own, so grey can no longer be kept as one.
  void make_noisy(const Edit& edit) {
    if (!colour_ops_.empty()) apply_colour_ops();
    for (; image_.channels < channels_; ++image_.channels)
      std::copy_n(image_.plane(0), image_.area(), image_.plane(image_.channels));
    add_noise(image_, edit.amount, edit.key, clips_);
  }

  PlanarImage image_{};
  int64_t channels_ = 0;  // that the view is to have
  int64_t capacity_ = 0;  // in floats
  bool clips_ = true;
  Buffer memory_;
  Buffer other_memory_;
  Taps rows_;
  Taps columns_;
  std::vector<ColourOp> colour_ops_;
  std::vector<float> weights_;
};

}  // namespace

int64_t harmless_shrink(const ViewParams& params, int64_t size) {
  return utmost_shrink(params, kLeastResizeAfterShrinking * size);
}

int64_t utmost_shrink(const ViewParams& params, int64_t size) {
  return std::max<int64_t>(1, std::min(params.crop.width, params.crop.height) / size);
}

PlanarImage render(const ImageRegion& region, const ViewParams& params, int64_t size, int64_t channels) {
  thread_local ViewRenderer renderer;
  return renderer.render(region, params, size, channels);
}

}  // namespace core
