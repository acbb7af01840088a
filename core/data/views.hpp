// From an image to one of the model's inputs.
#pragma once

#include <functional>

#include "core/config/settings.hpp"
#include "core/data/random.hpp"
#include "core/data/resize.hpp"

namespace core {

// What the model takes.
struct InputFormat {
  int64_t size = 0;
  int64_t channels = 0;

  int64_t floats() const { return size * size * channels; }
};

// Grey becomes any number of channels, and colour becomes grey.
bool can_convert(int64_t image_channels, int64_t input_channels);

struct Canvas;

class ViewMaker {
 public:
  // Without a crop, a view is of the largest square at the image's centre.
  ViewMaker(const View& operations, InputFormat format);

  // For evaluation: the view's normalisation, and nothing random.
  static ViewMaker steady(const View& operations, InputFormat format);

  // Writes [size, size, channels]. Any thread may call it.
  void make(const Image& image, Random random, float* out) const;

 private:
  InputFormat format_;
  std::function<Region(ImageShape, Random&)> choose_region_;
  std::vector<std::function<void(Canvas&, Random&)>> steps_;
};

}  // namespace core
