#include "core/data/views/params.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/config/python_parts.hpp"

namespace core {
namespace {

using Draw = ParamSampler::Draw;
using Kind = Edit::Kind;

constexpr int kCropAttempts = 10;

Box centred(const ImageShape& shape, double width, double height) {
  const int64_t across = std::clamp<int64_t>(std::llrint(width), 1, shape.width);
  const int64_t down = std::clamp<int64_t>(std::llrint(height), 1, shape.height);
  return {(shape.width - across) / 2, (shape.height - down) / 2, across, down};
}

Draw resized_crop(const Options& options) {
  const std::vector<double> ratio = options.numbers("ratio");
  return [scale = options.numbers("scale"), ratio, least = std::log(ratio[0]), most = std::log(ratio[1])](
             const ImageShape& shape, Random& random, ViewParams& params) {
    const auto whole_width = static_cast<double>(shape.width);
    const auto whole_height = static_cast<double>(shape.height);
    for (int attempt = 0; attempt < kCropAttempts; ++attempt) {
      const double area = random.uniform(scale[0], scale[1]) * whole_width * whole_height;
      const double aspect = std::exp(random.uniform(least, most));
      const int64_t width = std::llrint(std::sqrt(area * aspect));
      const int64_t height = std::llrint(std::sqrt(area / aspect));
      if (width < 1 || width > shape.width || height < 1 || height > shape.height) continue;
      params.crop = {random.below(shape.width - width + 1), random.below(shape.height - height + 1), width, height};
      return;
    }
    params.crop =
        centred(shape, std::min(whole_width, whole_height * ratio[1]), std::min(whole_height, whole_width / ratio[0]));
  };
}

// Resizing mirrors for nothing. Of the edits that a flip is so moved ahead of, only a rotation notices.
template <bool ViewParams::* kMirrors>
Draw flip(const Options& /*options*/) {
  return [](const ImageShape&, Random&, ViewParams& params) {
    params.*kMirrors = !(params.*kMirrors);
    for (Edit& edit : params.edits) edit.amount = edit.kind == Kind::kRotate ? -edit.amount : edit.amount;
  };
}

Draw one_edit(Kind kind, double least, double most) {
  return [=](const ImageShape&, Random& random, ViewParams& params) {
    params.edits.push_back(
        {kind, static_cast<float>(random.uniform(least, most)), static_cast<uint32_t>(random.next())});
  };
}

Draw rotate(const Options& options) {
  return one_edit(Kind::kRotate, options.numbers("degrees")[0], options.numbers("degrees")[1]);
}

Draw quarter_turn(const Options& /*options*/) {
  return [](const ImageShape&, Random& random, ViewParams& params) {
    params.edits.push_back({Kind::kRotate, static_cast<float>(90 * (1 + random.below(3)))});
  };
}

Draw color_jitter(const Options& options) {
  struct JitterRange {
    Kind kind;
    double least;
    double most;
  };
  const auto factor = [&](Kind kind, const char* key) {
    return JitterRange{kind, std::max(0.0, 1 - options.number(key)), 1 + options.number(key)};
  };
  const std::array parts = {factor(Kind::kBrightness, "brightness"), factor(Kind::kContrast, "contrast"),
                            factor(Kind::kSaturation, "saturation"),
                            JitterRange{Kind::kHue, -options.number("hue"), options.number("hue")}};
  return [parts](const ImageShape&, Random& random, ViewParams& params) {
    std::array shuffled = parts;
    for (int64_t left = std::ssize(shuffled); left > 0; --left) {
      const JitterRange part = std::exchange(shuffled[random.below(left)], shuffled[left - 1]);
      if (part.least < part.most)
        params.edits.push_back({part.kind, static_cast<float>(random.uniform(part.least, part.most))});
    }
  };
}

Draw grayscale(const Options& /*options*/) { return one_edit(Kind::kGrey, 0, 0); }

Draw blur(const Options& options) {
  return one_edit(Kind::kBlur, options.numbers("sigma")[0], options.numbers("sigma")[1]);
}

Draw solarize(const Options& options) {
  return one_edit(Kind::kSolarize, options.number("threshold"), options.number("threshold"));
}

Draw noise(const Options& options) { return one_edit(Kind::kNoise, options.number("sigma"), options.number("sigma")); }

}  // namespace

ParamSampler::ParamSampler(const std::vector<Component>& operations, double centre_share)
    : centre_share_(centre_share) {
  static const std::map<std::string, Draw (*)(const Options&)> known = {{"resized_crop", resized_crop},
                                                                        {"flip", flip<&ViewParams::mirrors_x>},
                                                                        {"vertical_flip", flip<&ViewParams::mirrors_y>},
                                                                        {"rotate", rotate},
                                                                        {"quarter_turn", quarter_turn},
                                                                        {"color_jitter", color_jitter},
                                                                        {"grayscale", grayscale},
                                                                        {"blur", blur},
                                                                        {"solarize", solarize},
                                                                        {"noise", noise}};
  for (const auto& [name, options, origin, section] : operations) {
    is_bicubic_ |= name == "resized_crop" && options.text("interpolation") == "bicubic";
    if (name != "normalize" && name != kPythonOperation)
      operations_.push_back({options.number("p"), known.at(name)(options)});
  }
}

void ParamSampler::draw(const ImageShape& shape, Random random, ViewParams& params) const {
  const double side = centre_share_ * static_cast<double>(std::min(shape.height, shape.width));
  params.crop = centred(shape, side, side);
  params.mirrors_x = params.mirrors_y = false;
  params.edits.clear();
  params.is_bicubic = is_bicubic_;
  for (const Operation& operation : operations_) {
    if (random.chance(operation.probability)) operation.draw(shape, random, params);
  }
}

}  // namespace core
