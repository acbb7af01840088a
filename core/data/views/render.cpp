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

// Edits of single pixels wait in `tints_` until something needs their result, and then share one pass.
class Painter {
 public:
  Canvas paint(const Patch& patch, const Recipe& recipe, int64_t size, int64_t channels) {
    const ImageShape& shape = patch.image.shape;
    room_ = Canvas::pitch_for(size) * std::max(channels, shape.channels);
    canvas_ = {memory_.hold<float>(room_), size, shape.channels};
    channels_ = channels;
    clips_ = shape.depth != Depth::kF32;
    tints_.clear();
    resize(patch, recipe);
    if (shape.channels > channels) make_grey();
    for (const Edit& edit : recipe.edits) follow(edit);
    if (!tints_.empty()) apply_tints();
    return canvas_;
  }

 private:
  void resize(const Patch& patch, const Recipe& recipe) {
    const auto shrunk = [&](int64_t length) { return static_cast<double>(length) / static_cast<double>(patch.shrink); };
    const Box& crop = recipe.crop;
    rows_.lay_out(shrunk(crop.top - patch.top), shrunk(crop.height), canvas_.size, recipe.mirrors_y, 1);
    columns_.lay_out(shrunk(crop.left - patch.left), shrunk(crop.width), canvas_.size, recipe.mirrors_x,
                     1 / white_of(patch.image.shape.depth));
    resample(patch.image, rows_, columns_, canvas_);
  }

  void follow(const Edit& edit) {
    switch (edit.kind) {
      case Kind::kBrightness:
      case Kind::kSolarize: return tints_.push_back({edit.kind, edit.amount});
      case Kind::kSaturation:
      case Kind::kHue:
        if (canvas_.channels == 3) tints_.push_back({edit.kind, edit.amount});
        return;
      case Kind::kContrast: {
        const float mean = apply_tints();
        return tints_.push_back({edit.kind, edit.amount, mean});
      }
      case Kind::kGrey: return make_grey();
      case Kind::kBlur: return blur_by(edit.amount);
      case Kind::kRotate: return rotate_by(edit.amount);
      case Kind::kNoise: return make_noisy(edit);
    }
  }

  // Gives the mean grey.
  float apply_tints() {
    const float mean = recolour(canvas_, tints_, clips_);
    tints_.clear();
    return mean;
  }

  void make_grey() {
    if (canvas_.channels != 3) return;
    tints_.push_back({Kind::kSaturation, 0});
    apply_tints();
    canvas_.channels = 1;
  }

  // Gives the canvas as it was, and leaves a blank one in its place.
  Canvas take_canvas() {
    if (!tints_.empty()) apply_tints();
    std::swap(memory_, other_memory_);
    return std::exchange(canvas_, {memory_.hold<float>(room_), canvas_.size, canvas_.channels});
  }

  void blur_by(float sigma) {
    const auto radius = std::min(canvas_.size - 1, static_cast<int64_t>(std::ceil(kBlurReach * sigma)));
    weights_.assign(1, 1);
    for (int64_t far = 1; far <= radius; ++far) {
      const float weight = std::exp(-0.5F * static_cast<float>(far * far) / (sigma * sigma));
      if (weight > kNegligibleWeight) weights_.push_back(weight);
    }
    if (weights_.size() == 1) return;
    const float sum = (2 * std::accumulate(weights_.begin(), weights_.end(), 0.0F)) - 1;
    for (float& weight : weights_) weight /= sum;
    const Canvas from = take_canvas();
    blur(from, weights_, canvas_);
  }

  void rotate_by(float degrees) {
    const double angle = degrees * std::numbers::pi / 180;
    const bool is_square = std::fmod(degrees, 90.0F) == 0;
    const auto exact = [&](double value) { return static_cast<float>(is_square ? std::round(value) : value); };
    const Canvas from = take_canvas();
    rotate(from, exact(std::cos(angle)), exact(std::sin(angle)), canvas_);
  }

  // Each channel gets noise of its own, so grey can no longer be kept as one.
  void make_noisy(const Edit& edit) {
    if (!tints_.empty()) apply_tints();
    for (; canvas_.channels < channels_; ++canvas_.channels)
      std::copy_n(canvas_.plane(0), canvas_.area(), canvas_.plane(canvas_.channels));
    add_noise(canvas_, edit.amount, edit.key, clips_);
  }

  Canvas canvas_{};
  int64_t channels_ = 0;  // that the view is to have
  int64_t room_ = 0;      // in floats
  bool clips_ = true;
  Buffer memory_;
  Buffer other_memory_;
  Taps rows_;
  Taps columns_;
  std::vector<Tint> tints_;
  std::vector<float> weights_;
};

}  // namespace

int64_t harmless_shrink(const Recipe& recipe, int64_t size) {
  return std::max<int64_t>(1, std::min(recipe.crop.width, recipe.crop.height) / (kLeastResizeAfterShrinking * size));
}

Canvas render(const Patch& patch, const Recipe& recipe, int64_t size, int64_t channels) {
  thread_local Painter painter;
  return painter.paint(patch, recipe, size, channels);
}

}  // namespace core
