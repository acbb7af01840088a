// From one image to the model's inputs.
#pragma once

#include <span>

#include "core/data/dataset.hpp"
#include "core/data/views/params.hpp"

namespace core {

// What the model takes. A view may have a size of its own.
struct InputFormat {
  int64_t size = 0;
  int64_t channels = 0;

  int64_t floats() const { return size * size * channels; }
};

// What data.image_size and data.channels mean for these training images.
InputFormat input_format(const Options& data_section, const Dataset& train);

// Each list in a `normalize` must have one value, or one for each channel.
void check_normalization(const Settings& settings, int64_t channels, Problems& problems);

// A model's input is (byte - mean) / std. Both have one value for each channel, on the scale of 0 to 255.
struct ByteScaling {
  std::vector<float> mean;
  std::vector<float> std;
};

class ViewTransform {
 public:
  // With `may_be_bytes`, a view that ends with `normalize` is written as bytes, and its normalisation is left undone.
  ViewTransform(const View& view, InputFormat format, bool may_be_bytes = false, double centre_share = 1);

  // For evaluation: the centre, with the first view's interpolation and normalisation.
  static ViewTransform for_eval(const Settings& settings, InputFormat format, bool may_be_bytes);

  InputFormat format() const { return format_; }                          // with the view's own size
  const std::optional<ByteScaling>& scaling() const { return scaling_; }  // if it writes bytes
  int64_t bytes() const { return format_.floats() * (scaling_ ? 1 : static_cast<int64_t>(sizeof(float))); }

  void draw(const ImageShape& shape, Random random, ViewParams& params) const { sampler_.draw(shape, random, params); }

  // Does to pixels from 0 to 1 what `write` would have. They are channels-last.
  void normalize(std::span<float> pixels) const;

  // Writes [size, size, channels].
  void write(const ImageRegion& region, const ViewParams& params, void* out) const;

 private:
  InputFormat format_;
  ParamSampler sampler_;
  std::vector<float> gains_;
  std::vector<float> offsets_;
  std::optional<ByteScaling> scaling_;
};

// With a view's number, it decides all that is random in that view.
struct SampleKey {
  uint64_t seed = 0;
  uint64_t epoch = 0;
  uint64_t sample = 0;
};

// Decodes the image once, and only as much of it as the views need. Writes each to its `row` of its `outputs`. Any
// thread may call it. Throws BadImage.
void make_views(const Dataset& data, int64_t index, std::span<const ViewTransform> transforms, SampleKey key,
                std::span<char* const> outputs, int64_t row);

// The image's centre as [size, size, channels] from 0 to 1, to be looked at. It is black if the image is bad.
std::vector<float> plain_view(const Dataset& data, int64_t index, InputFormat format);

}  // namespace core
