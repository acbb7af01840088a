// The random half of a view: its operations become parameters, which say exactly what is done to one image. They
// are drawn as torchvision draws them.
#pragma once

#include <functional>

#include "core/config/settings.hpp"
#include "core/data/image.hpp"
#include "core/data/random.hpp"

namespace core {

struct Edit {
  enum class Kind {
    kBrightness,  // by a factor, like the next two
    kContrast,
    kSaturation,
    kHue,       // by a share of the circle
    kSolarize,  // from a threshold up
    kGrey,
    kBlur,    // with a sigma in pixels
    kRotate,  // counter-clockwise, in degrees
    kNoise,   // with a sigma
  };

  Kind kind;
  float amount = 0;
  uint32_t key = 0;  // of the noise
};

// The crop is resized and mirrored first, and then edited.
struct ViewParams {
  Box crop;
  bool mirrors_x = false;
  bool mirrors_y = false;
  std::vector<Edit> edits{};
  bool is_bicubic = false;
};

class ParamSampler {
 public:
  // Without a crop, a view is of a square at the image's centre, with `centre_share` of the shorter side.
  explicit ParamSampler(const std::vector<Component>& operations, double centre_share = 1);

  // Reuses the memory of `params`. Any thread may call it.
  void draw(const ImageShape& shape, Random random, ViewParams& params) const;

  using Draw = std::function<void(const ImageShape&, Random&, ViewParams&)>;

 private:
  struct Operation {
    double probability;
    Draw draw;
  };

  double centre_share_;
  bool is_bicubic_ = false;
  std::vector<Operation> operations_;
};

}  // namespace core
