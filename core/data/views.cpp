#include "core/data/views.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace core {

// [size, size, channels]. A grey image stays one channel for as long as it can, since that is less work.
struct Canvas {
  float* pixels;
  int64_t size;
  int64_t channels;

  int64_t area() const { return size * size; }
  std::span<float> values() const { return {pixels, static_cast<size_t>(area() * channels)}; }

  // In place, so from the back.
  void widen(int64_t to) {
    if (channels == to) return;
    for (int64_t i = area() - 1; i >= 0; --i) {
      const float grey = pixels[i];
      if (to == 3) {
        pixels[3 * i] = pixels[(3 * i) + 1] = pixels[(3 * i) + 2] = grey;
      } else {
        std::fill_n(pixels + (i * to), to, grey);
      }
    }
    channels = to;
  }
};

namespace {

using Step = std::function<void(Canvas&, Random&)>;

float luma(const float* rgb) { return (0.299F * rgb[0]) + (0.587F * rgb[1]) + (0.114F * rgb[2]); }

float mean_grey(const Canvas& canvas) {
  const std::span<float> values = canvas.values();
  if (canvas.channels != 3) return std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
  double sum = 0;
  for (size_t i = 0; i < values.size(); i += 3) sum += luma(&values[i]);
  return static_cast<float>(sum / static_cast<double>(canvas.area()));
}

void stretch(const Canvas& canvas, float centre, float factor) {
  for (float& value : canvas.values()) value = std::min(1.0F, std::max(0.0F, ((value - centre) * factor) + centre));
}

Region centre_square(ImageShape shape, Random& /*random*/) {
  const auto side = static_cast<double>(std::min(shape.height, shape.width));
  return {(static_cast<double>(shape.width) - side) / 2, (static_cast<double>(shape.height) - side) / 2, side, side};
}

auto resized_crop(const Options& options) {
  return [scale = options.numbers("scale"), ratio = options.numbers("ratio")](ImageShape shape, Random& random) {
    const auto whole_width = static_cast<double>(shape.width);
    const auto whole_height = static_cast<double>(shape.height);
    const double area = random.uniform(scale[0], scale[1]) * whole_width * whole_height;
    const double aspect = std::exp(random.uniform(std::log(ratio[0]), std::log(ratio[1])));
    const double width = std::min(whole_width, std::sqrt(area * aspect));
    const double height = std::min(whole_height, std::sqrt(area / aspect));
    return Region{random.uniform(0, whole_width - width), random.uniform(0, whole_height - height), width, height};
  };
}

Step flip(const Options& options, InputFormat /*format*/) {
  return [p = options.number("p")](Canvas& canvas, Random& random) {
    if (!random.chance(p)) return;
    const int64_t row = canvas.size * canvas.channels;
    for (float* start = canvas.pixels; start < canvas.pixels + (canvas.size * row); start += row) {
      std::reverse(start, start + row);
      for (int64_t x = 0; canvas.channels > 1 && x < row; x += canvas.channels)
        std::reverse(start + x, start + x + canvas.channels);
    }
  };
}

Step color_jitter(const Options& options, InputFormat /*format*/) {
  return [p = options.number("p"), brightness = options.number("brightness"), contrast = options.number("contrast")](
             Canvas& canvas, Random& random) {
    if (!random.chance(p)) return;
    stretch(canvas, 0, static_cast<float>(random.uniform(1 - brightness, 1 + brightness)));
    stretch(canvas, mean_grey(canvas), static_cast<float>(random.uniform(1 - contrast, 1 + contrast)));
  };
}

Step normalize(const Options& options, InputFormat format) {
  return [mean = options.numbers("mean"), std = options.numbers("std"), format](Canvas& canvas, Random& /*random*/) {
    const size_t kinds = std::max(mean.size(), std.size());
    if (kinds > 1) canvas.widen(format.channels);
    const std::span<float> values = canvas.values();
    for (size_t kind = 0; kind < kinds; ++kind) {
      const auto centre = static_cast<float>(mean[kind % mean.size()]);
      const auto factor = static_cast<float>(1 / std[kind % std.size()]);
      for (size_t i = kind; i < values.size(); i += kinds) values[i] = (values[i] - centre) * factor;
    }
  };
}

}  // namespace

bool can_convert(int64_t image_channels, int64_t input_channels) {
  return image_channels == input_channels || image_channels == 1 || (image_channels == 3 && input_channels == 1);
}

ViewMaker::ViewMaker(const View& operations, InputFormat format) : format_(format), choose_region_(centre_square) {
  static const std::map<std::string, Step (*)(const Options&, InputFormat)> makers = {
      {"flip", flip}, {"color_jitter", color_jitter}, {"normalize", normalize}};
  for (const Component& operation : operations) {
    if (operation.name == "resized_crop") {
      choose_region_ = resized_crop(operation.options);
    } else {
      steps_.push_back(makers.at(operation.name)(operation.options, format));
    }
  }
}

ViewMaker ViewMaker::steady(const View& operations, InputFormat format) {
  View kept = operations;
  std::erase_if(kept, [](const Component& operation) { return operation.name != "normalize"; });
  return {kept, format};
}

void ViewMaker::make(const Image& image, Random random, float* out) const {
  const Region region = choose_region_(image.shape, random);
  Canvas canvas{out, format_.size, std::min(image.shape.channels, format_.channels)};
  if (image.shape.channels <= format_.channels) {
    resize(image, region, format_.size, out);
  } else {
    thread_local std::vector<float> colour;
    colour.resize(static_cast<size_t>(canvas.area() * 3));
    resize(image, region, format_.size, colour.data());
    for (int64_t i = 0; i < canvas.area(); ++i) out[i] = luma(&colour[3 * i]);
  }
  for (const Step& step : steps_) step(canvas, random);
  canvas.widen(format_.channels);
}

}  // namespace core
