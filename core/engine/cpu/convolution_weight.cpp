// Backward to the weight. Each tap's [inputs, outputs] is a sum over images and pixels.
#include "core/engine/cpu/convolution.hpp"
#include "core/engine/cpu/products.hpp"

namespace core {
namespace {

constexpr int64_t kDepth = 8;        // words of images that are packed together
constexpr int64_t kBandPixels = 16;  // of the output, at least, that are packed together

// The same rows of several images.
template <class T>
struct ImageRows {
  const T* first;
  int64_t images;
  int64_t image_stride;
  int64_t pixels;
  int64_t channels;

  // Some of the channels, as [channels / block, pixels, words, block]. Two images share a word of bf16, and words
  // beyond the last image are zeros.
  void pack(const Portion& part, int64_t block, int64_t words, Word* packed) const {
    const ImageRows patch = *this;  // which no word written can change
    const int64_t filled = divide_up(patch.images, kPerWord<T>);
    if (filled < words) std::fill_n(packed, part.count * patch.pixels * words, 0);
    for (int64_t word = 0; word < filled; ++word) {
      const T* image = patch.first + (word * kPerWord<T> * patch.image_stride) + part.first;
      const bool paired = (2 * word) + 1 < patch.images;
      for (int64_t pixel = 0; pixel < patch.pixels; ++pixel) {
        for (int64_t channel = 0; channel < part.count; channel += block) {
          Word* to = packed + (channel * patch.pixels * words) + (((pixel * words) + word) * block);
          const T* from = image + (pixel * patch.channels) + channel;
          for (int64_t i = 0; i < block; i += kLineWords)
            pair_up<T>(from + i, paired ? from + patch.image_stride + i : nullptr, kLineWords, to + i);
        }
      }
    }
  }
};

// One thread's work. A unit of it is a band of the output's rows in a group of images.
template <class T>
class WeightSum {
 public:
  WeightSum(const Multiplier& tiles, const ConvolutionShape& shape)
      : shape_(shape),
        tiles_(tiles),
        x_(room_for(((band_rows(shape) * shape.stride) + shape.kernel) * shape.width * shape.inputs)),
        dy_(room_for(band_rows(shape) * shape.output_width() * shape.outputs)) {
    runs_.reserve(band_rows(shape) * shape.output_width());
  }

  static int64_t units(const Multiplier& tiles, const ConvolutionShape& shape) {
    return divide_up(shape.images, group_images(tiles)) * bands(shape);
  }

  // Writes a unit's terms for some outputs into `sums`, or adds them. That is [outputs / columns, inputs, taps,
  // columns].
  void compute(const T* x, const T* dy, int64_t unit, const Portion& outputs, float* sums, bool adds) {
    const auto [out, in, read, written] = locate(x, dy, unit);
    Lookahead ahead(shape_.taps() * (outputs.count / tiles_.columns) * (shape_.inputs / kLineWords) * kTilesPerLine);
    if (unit + 1 < units(tiles_, shape_)) {
      const Unit next = locate(x, dy, unit + 1);
      for (const ImageRows<T>& patch : {next.read, next.written})
        ahead.add(patch.first, patch.images, patch.pixels * patch.channels, patch.image_stride);
    }
    const int64_t depth = divide_up(read.images, tiles_.per_word);
    const int64_t words = depth * tiles_.per_word / kPerWord<T>;  // that a pixel has before it is quantized
    pack(read, {0, shape_.inputs}, kLineWords, words, x_.get());
    pack(written, outputs, tiles_.columns, words, dy_.get());
    const int64_t filter = shape_.taps() * tiles_.columns;
    for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
      list_runs(tap, in, out, depth);
      for (int64_t output = 0; output < outputs.count; output += tiles_.columns) {
        float* panel = sums + ((outputs.first + output) * shape_.inputs * shape_.taps()) + (tap * tiles_.columns);
        for (int64_t input = 0; input < shape_.inputs; input += kLineWords) {
          multiply_lines(tiles_, runs_, x_.get() + (input * read.pixels * words) + tiles_.scale_words(),
                         dy_.get() + (output * written.pixels * words) + tiles_.scale_words(), panel + (input * filter),
                         filter, adds, ahead);
        }
      }
    }
  }

 private:
  static int64_t group_images(const Multiplier& tiles) { return kDepth * tiles.per_word; }
  static int64_t band_rows(const ConvolutionShape& shape) { return divide_up(kBandPixels, shape.output_width()); }
  static int64_t bands(const ConvolutionShape& shape) { return divide_up(shape.output_height(), band_rows(shape)); }

  Aligned<Word> room_for(int64_t values) const { return aligned<Word>(values * group_images(tiles_) / kPerWord<T>); }

  void pack(const ImageRows<T>& patch, const Portion& channels, int64_t block, int64_t words, Word* packed) const {
    patch.pack(channels, block, words, packed);
    for (int64_t channel = 0; tiles_.is_int16 && channel < channels.count; channel += block) {
      Word* panel = packed + (channel * patch.pixels * words);
      quantize_panel(panel, patch.pixels * words, panel);
    }
  }

  struct Unit {
    Portion out;  // these two are rows of pixels
    Portion in;
    ImageRows<T> read;
    ImageRows<T> written;
  };

  Unit locate(const T* x, const T* dy, int64_t unit) const {
    const int64_t image = unit / bands(shape_) * group_images(tiles_);
    const auto patch = [&](const T* all, int64_t height, int64_t width, int64_t channels, const Portion& rows) {
      return ImageRows<T>{all + (((image * height) + rows.first) * width * channels),
                          std::min(group_images(tiles_), shape_.images - image), height * width * channels,
                          rows.count * width, channels};
    };
    const Portion out = portion_of(unit % bands(shape_), bands(shape_), shape_.output_height());
    const int64_t top = std::max<int64_t>(shape_.source(out.first, 0), 0);
    const Portion in{top, std::min(shape_.source(out.end() - 1, shape_.kernel), shape_.height) - top};
    return {out, in, patch(x, shape_.height, shape_.width, shape_.inputs, in),
            patch(dy, shape_.output_height(), shape_.output_width(), shape_.outputs, out)};
  }

  // Neighbours in both patches make one run.
  void list_runs(int64_t tap, const Portion& in, const Portion& out, int64_t depth) {
    runs_.clear();
    const int64_t width = shape_.output_width();
    for (int64_t row = out.first; row < out.end(); ++row) {
      const int64_t y = shape_.source(row, tap / shape_.kernel);
      for (int64_t column = 0; column < width; ++column) {
        const int64_t x = shape_.source(column, tap % shape_.kernel);
        if (y < in.first || y >= in.end() || x < 0 || x >= shape_.width) continue;
        const Run run{(((y - in.first) * shape_.width) + x) * depth * kLineWords,
                      (((row - out.first) * width) + column) * depth * tiles_.columns, depth};
        append(runs_, run, kLineWords, tiles_.columns);
      }
    }
  }

  ConvolutionShape shape_;
  Multiplier tiles_;
  Aligned<Word> x_;
  Aligned<Word> dy_;
  std::vector<Run> runs_;
};

}  // namespace

template <class T>
void ConvolutionKernel<T>::backward_weight(const T* x, const T* dy, float* dweight) const {
  const Multiplier tiles = multiplier<T>(cpu, shape.outputs);
  const int64_t units = WeightSum<T>::units(tiles, shape);
  const int64_t panels = shape.outputs / tiles.columns;
  const int64_t filter = shape.inputs * shape.taps();
  const int64_t floats = shape.outputs * filter;
  const SplitSum split(cpu, floats, panels, units);
  const Aligned<float> sums = aligned<float>(split.shares * floats);
  const auto make_room = [&] { return WeightSum<T>(tiles, shape); };
  run_tasks(cpu, split.slices * split.shares, make_room, [&](int64_t task, WeightSum<T>& sum) {
    const Portion outputs = portion_of(task % split.slices, split.slices, panels) * tiles.columns;
    const Portion own = portion_of(task / split.slices, split.shares, units);
    for (int64_t unit = own.first; unit < own.end(); ++unit)
      sum.compute(x, dy, unit, outputs, sums.get() + (task / split.slices * floats), unit > own.first);
  });
  constexpr int64_t kStrip = 32;
  run_tasks(cpu, panels * filter / kStrip, [&](int64_t task) {
    const int64_t count = kStrip * tiles.columns;
    float* strip = sums.get() + (task * count);
    if (split.shares > 1) add_rows<float>({strip + floats, split.shares - 1, count, floats}, strip);
    const int64_t first = task * kStrip;
    transpose(strip, tiles.columns, kStrip, tiles.columns,
              dweight + (first / filter * tiles.columns * filter) + (first % filter), filter);
  });
}

template void ConvolutionKernel<float>::backward_weight(const float*, const float*, float*) const;
template void ConvolutionKernel<Bf16>::backward_weight(const Bf16*, const Bf16*, float*) const;

}  // namespace core
