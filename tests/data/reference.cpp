#include "tests/data/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/config/yaml.hpp"

namespace reference {
namespace {

using Kind = core::Edit::Kind;

Picture like(const Picture& in, const Picture::Formula& formula) {
  return Picture::of(in.height, in.width, in.channels, formula);
}

// Every pixel of the crop, weighted by a triangle that is at least one pixel wide to each side.
Picture resize(const Picture& in, const core::ViewParams& params, int64_t size) {
  const core::Box& crop = params.crop;
  const auto mix = [size](int64_t length, bool mirrors, int64_t place, const std::function<double(int64_t)>& source) {
    const double step = static_cast<double>(length) / static_cast<double>(size);
    const double centre = (static_cast<double>(mirrors ? size - 1 - place : place) + 0.5) * step;
    double sum = 0;
    double total = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double weight = 1 - (std::abs(static_cast<double>(i) + 0.5 - centre) / std::max(1.0, step));
      sum += weight > 0 ? weight * source(i) : 0;
      total += std::max(0.0, weight);
    }
    return sum / total;
  };
  const Picture narrow = Picture::of(crop.height, size, in.channels, [&](int64_t y, int64_t x, int64_t channel) {
    return mix(crop.width, params.mirrors_x, x, [&](int64_t i) { return in.at(crop.top + y, crop.left + i, channel); });
  });
  return Picture::of(size, size, in.channels, [&](int64_t y, int64_t x, int64_t channel) {
    return mix(crop.height, params.mirrors_y, y, [&](int64_t i) { return narrow.at(i, x, channel); });
  });
}

double grey_at(const Picture& in, int64_t y, int64_t x, int64_t channel) {
  return in.channels == 3 ? (0.299 * in.at(y, x, 0)) + (0.587 * in.at(y, x, 1)) + (0.114 * in.at(y, x, 2))
                          : in.at(y, x, channel);
}

Picture grey(const Picture& in) {
  return like(in, [&](int64_t y, int64_t x, int64_t channel) { return grey_at(in, y, x, channel); });
}

Picture blend(const Picture& in, double factor, bool clips, const Picture::Formula& other) {
  return like(in, [&](int64_t y, int64_t x, int64_t channel) {
    const double value = (factor * in.at(y, x, channel)) + ((1 - factor) * other(y, x, channel));
    return clips ? std::clamp(value, 0.0, 1.0) : value;
  });
}

// To hue, chroma and value, and back.
double turned_hue(double red, double green, double blue, double turn, int64_t channel) {
  const double value = std::max({red, green, blue});
  const double chroma = value - std::min({red, green, blue});
  if (chroma == 0) return value;
  const double hue = value == red     ? (green - blue) / chroma
                     : value == green ? 2 + ((blue - red) / chroma)
                                      : 4 + ((red - green) / chroma);
  const double place = std::fmod(hue + (6 * turn) + 17 - (2 * static_cast<double>(channel)), 6);
  return value - (chroma * std::clamp(std::min(place, 4 - place), 0.0, 1.0));
}

Picture blur(const Picture& in, double sigma) {
  const int64_t radius = std::min(in.width - 1, static_cast<int64_t>(std::ceil(3 * sigma)));
  const auto reflected = [&](int64_t i) { return i < 0 ? -i : i < in.width ? i : (2 * (in.width - 1)) - i; };
  const auto across_and_transposed = [&](const Picture& from) {
    return like(from, [&](int64_t y, int64_t x, int64_t channel) {
      double sum = 0;
      double total = 0;
      for (int64_t far = -radius; far <= radius; ++far) {
        const double weight = std::exp(-static_cast<double>(far * far) / (2 * sigma * sigma));
        sum += weight * from.at(x, reflected(y + far), channel);
        total += weight;
      }
      return sum / total;
    });
  };
  return across_and_transposed(across_and_transposed(in));
}

Picture rotate(const Picture& in, double degrees) {
  const double angle = degrees * std::numbers::pi / 180;
  const double middle = static_cast<double>(in.width - 1) / 2;
  return like(in, [&](int64_t y, int64_t x, int64_t channel) {
    const double dx = static_cast<double>(x) - middle;
    const double dy = static_cast<double>(y) - middle;
    const double from_x = middle + (std::cos(angle) * dx) - (std::sin(angle) * dy);
    const double from_y = middle + (std::sin(angle) * dx) + (std::cos(angle) * dy);
    double sum = 0;
    for (const double row : {std::floor(from_y), std::floor(from_y) + 1}) {
      for (const double column : {std::floor(from_x), std::floor(from_x) + 1}) {
        if (std::min(row, column) < 0 || std::max(row, column) > 2 * middle) continue;
        sum += (1 - std::abs(row - from_y)) * (1 - std::abs(column - from_x)) *
               in.at(std::lround(row), std::lround(column), channel);
      }
    }
    return sum;
  });
}

Picture edit(const Picture& in, Kind kind, double amount, bool clips) {
  switch (kind) {
    case Kind::kBrightness: return blend(in, amount, clips, [](int64_t, int64_t, int64_t) { return 0; });
    case Kind::kContrast: {
      double mean = 0;
      for (const double value : grey(in).values) mean += value / static_cast<double>(in.values.size());
      return blend(in, amount, clips, [=](int64_t, int64_t, int64_t) { return mean; });
    }
    case Kind::kSaturation:
      return blend(in, amount, clips, [&](int64_t y, int64_t x, int64_t c) { return grey_at(in, y, x, c); });
    case Kind::kHue:
      return in.channels != 3 ? in : like(in, [&](int64_t y, int64_t x, int64_t channel) {
        return turned_hue(in.at(y, x, 0), in.at(y, x, 1), in.at(y, x, 2), amount, channel);
      });
    case Kind::kSolarize:
      return like(in, [&](int64_t y, int64_t x, int64_t channel) {
        return in.at(y, x, channel) >= amount ? 1 - in.at(y, x, channel) : in.at(y, x, channel);
      });
    case Kind::kGrey: return grey(in);
    case Kind::kBlur: return blur(in, amount);
    case Kind::kRotate: return rotate(in, amount);
    case Kind::kNoise: break;
  }
  throw std::logic_error("noise has no formula");
}

}  // namespace

Picture Picture::of(int64_t height, int64_t width, int64_t channels, const Formula& formula) {
  Picture made{height, width, channels};
  for (int64_t i = 0; i < height * width * channels; ++i)
    made.values.push_back(formula(i / channels / width, i / channels % width, i % channels));
  return made;
}

Picture Picture::of(const core::Image& image) {
  Picture made{image.shape.height, image.shape.width, image.shape.channels};
  core::with_type_of(image.shape.depth, [&]<class T>(T) {
    for (int64_t i = 0; i < image.shape.values(); ++i)
      made.values.push_back(static_cast<double>(static_cast<const T*>(image.pixels)[i]) / white_of(image.shape.depth));
  });
  return made;
}

std::string Picture::bytes(core::Depth depth) const {
  return core::with_type_of(depth, [&]<class T>(T) {
    std::vector<T> pixels;
    pixels.reserve(values.size());
    for (const double value : values)
      pixels.push_back(static_cast<T>(depth == core::Depth::kF32 ? value : std::round(value * white_of(depth))));
    return std::string(reinterpret_cast<const char*>(pixels.data()), pixels.size() * sizeof(T));
  });
}

Picture follow(const Picture& picture, const core::ViewParams& params, int64_t size, int64_t channels, bool clips) {
  const Picture resized = resize(picture, params, size);
  Picture view = Picture::of(size, size, channels, [&](int64_t y, int64_t x, int64_t channel) {
    return resized.channels == channels ? resized.at(y, x, channel) : grey_at(resized, y, x, 0);
  });
  for (const core::Edit& each : params.edits) view = edit(view, each.kind, each.amount, clips);
  return view;
}

Distance distance(const Picture& a, const Picture& b) {
  if (a.height != b.height || a.width != b.width || a.channels != b.channels) return {INFINITY, INFINITY};
  Distance found{0, 0};
  for (size_t i = 0; i < a.values.size(); ++i) {
    const double gap = std::abs(a.values[i] - b.values[i]);
    found.most = std::isnan(gap) ? INFINITY : std::max(found.most, gap);
    found.mean += gap / static_cast<double>(a.values.size());
  }
  return found;
}

core::Settings settings_with(const std::string& first, const std::string& second, const std::string& data_keys) {
  core::Problems problems;
  const std::string text = "data: {train: x, " + data_keys + "}\nmethod: {views: [[" + first + "], [" + second + "]]}";
  const core::Node config = core::parse_yaml(text, std::make_shared<const core::Source>(), problems);
  core::Settings settings = core::read_settings(config, problems);
  core::refuse_if_any(problems);
  return settings;
}

}  // namespace reference
