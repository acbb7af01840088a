// Pictures in doubles, and each edit of a view written out as its plain formula. The fast kernels are held to these.
#pragma once

#include "core/data/views/params.hpp"

namespace reference {

struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<double> values{};  // [height, width, channels], with white at 1

  using Formula = std::function<double(int64_t y, int64_t x, int64_t channel)>;

  static Picture of(int64_t height, int64_t width, int64_t channels, const Formula& formula);
  static Picture of(const core::Image& image);

  double at(int64_t y, int64_t x, int64_t channel) const { return values[(((y * width) + x) * channels) + channel]; }

  // As pixels of that depth.
  std::string bytes(core::Depth depth = core::Depth::kU8) const;
};

// What a view's parameters make of a picture. It does not know noise.
Picture follow(const Picture& picture, const core::ViewParams& params, int64_t size, int64_t channels, bool clips);

// Over all values. Both are infinite if the shapes differ.
struct Distance {
  double most;
  double mean;
};

Distance distance(const Picture& a, const Picture& b);

// The settings of a config with those two views, each a list of operations without its brackets.
core::Settings settings_with(const std::string& first, const std::string& second = "",
                             const std::string& data_keys = "");

}  // namespace reference
