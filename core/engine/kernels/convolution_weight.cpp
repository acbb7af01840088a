// Backward to the weight. Each tap's [inputs, outputs] is a sum over images and pixels.
#include <algorithm>
#include <cstring>
#include <vector>

#include "core/engine/kernels/convolution.hpp"
#include "core/engine/kernels/tasks.hpp"
#include "core/engine/kernels/tiles.hpp"

namespace core {
namespace {

constexpr int64_t kDepth = 8;        // words of images that are packed together
constexpr int64_t kBandPixels = 16;  // of the output, at least, that are packed together
constexpr int64_t kInputBlock = 16;  // channels, which fill a cache line

// The same rows of several images.
template <class T>
struct Patch {
  const T* first;
  int64_t images;
  int64_t image_stride;
  int64_t pixels;
  int64_t channels;

  int64_t depth() const { return divide_up(images, kPerWord<T>); }

  // As [channels / block, pixels, depth, block] words. Two images share a word of bf16; an odd one gets zeros.
  void pack(int64_t block, uint32_t* packed) const {
    for (int64_t word = 0; word < depth(); ++word) {
      const T* image = first + (word * kPerWord<T> * image_stride);
      const bool paired = (2 * word) + 1 < images;
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (int64_t channel = 0; channel < channels; channel += block) {
          uint32_t* to = packed + (channel * pixels * depth()) + (((pixel * depth()) + word) * block);
          const T* from = image + (pixel * channels) + channel;
          for (int64_t i = 0; i < block; i += kInputBlock) pack_line(from + i, paired, to + i);
        }
      }
    }
  }

  void pack_line(const T* from, bool paired, uint32_t* to) const {
    if constexpr (kPerWord<T> == 1) {
      std::memcpy(to, from, kInputBlock * sizeof(T));
    } else {
      const T* other = paired ? from + image_stride : from;
      const uint32_t kept = paired ? 0xffffffff : 0xffff;
#pragma omp simd
      for (int64_t i = 0; i < kInputBlock; ++i) to[i] = (from[i].bits | (uint32_t{other[i].bits} << 16)) & kept;
    }
  }
};

// One thread's sum. A unit of its work is a band of the output's rows in a group of images.
template <class T>
class WeightSum {
 public:
  WeightSum(Isa isa, const ConvolutionShape& shape)
      : shape_(shape),
        multiply_(multiplier<T>(isa, shape.outputs)),
        sums_(aligned<float>(shape.taps() * shape.inputs * shape.outputs)),
        x_(aligned<uint32_t>(((band_rows(shape) * shape.stride) + shape.kernel) * shape.width * shape.inputs * kDepth)),
        dy_(aligned<uint32_t>(band_rows(shape) * shape.output_width() * shape.outputs * kDepth)) {
    runs_.reserve(band_rows(shape) * shape.output_width());
  }

  static int64_t units(const ConvolutionShape& shape) { return divide_up(shape.images, kImages) * bands(shape); }

  void sum(const T* x, const T* dy, int64_t first_unit, int64_t end_unit) {
    std::fill_n(sums_.get(), shape_.taps() * shape_.inputs * shape_.outputs, 0.0F);
    for (int64_t unit = first_unit; unit < end_unit; ++unit) add(x, dy, unit);
  }

  // Sums are [taps, outputs / columns, inputs, columns]. Gives that of an output for the first tap and input.
  const float* start_of(int64_t output) const {
    const int64_t column = output % multiply_.columns;
    return sums_.get() + ((output - column) * shape_.inputs) + column;
  }
  int64_t input_stride() const { return multiply_.columns; }

 private:
  static constexpr int64_t kImages = kDepth * kPerWord<T>;

  struct Rows {
    int64_t first;
    int64_t end;
  };

  static int64_t band_rows(const ConvolutionShape& shape) { return divide_up(kBandPixels, shape.output_width()); }
  static int64_t bands(const ConvolutionShape& shape) { return divide_up(shape.output_height(), band_rows(shape)); }

  void add(const T* x, const T* dy, int64_t unit) {
    const int64_t image = unit / bands(shape_) * kImages;
    const int64_t band = unit % bands(shape_);
    const auto patch = [&](const T* all, int64_t height, int64_t width, int64_t channels, const Rows& rows) {
      return Patch<T>{all + (((image * height) + rows.first) * width * channels),
                      std::min(kImages, shape_.images - image), height * width * channels,
                      (rows.end - rows.first) * width, channels};
    };
    const Rows out{share_start(band, bands(shape_), shape_.output_height()),
                   share_start(band + 1, bands(shape_), shape_.output_height())};
    const Rows in{std::max<int64_t>(shape_.source(out.first, 0), 0),
                  std::min(shape_.source(out.end - 1, shape_.kernel), shape_.height)};
    const Patch<T> inputs = patch(x, shape_.height, shape_.width, shape_.inputs, in);
    const Patch<T> outputs = patch(dy, shape_.output_height(), shape_.output_width(), shape_.outputs, out);
    inputs.pack(kInputBlock, x_.get());
    outputs.pack(multiply_.columns, dy_.get());
    for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
      list_runs(tap, in, out, inputs.depth());
      add_tap(tap, inputs.pixels * inputs.depth(), outputs.pixels * outputs.depth());
    }
  }

  void list_runs(int64_t tap, const Rows& in, const Rows& out, int64_t depth) {
    runs_.clear();
    const int64_t width = shape_.output_width();
    for (int64_t row = out.first; row < out.end; ++row) {
      const int64_t y = shape_.source(row, tap / shape_.kernel);
      for (int64_t column = 0; column < width; ++column) {
        const int64_t x = shape_.source(column, tap % shape_.kernel);
        if (y < in.first || y >= in.end || x < 0 || x >= shape_.width) continue;
        runs_.push_back({(((y - in.first) * shape_.width) + x) * depth * kInputBlock,
                         (((row - out.first) * width) + column) * depth * multiply_.columns, depth});
      }
    }
  }

  // `x_words` and `dy_words` are packed for each channel.
  void add_tap(int64_t tap, int64_t x_words, int64_t dy_words) {
    const int64_t tiles = divide_up(kInputBlock, kTileRows);
    for (int64_t output = 0; output < shape_.outputs; output += multiply_.columns) {
      float* panel = sums_.get() + (((tap * shape_.outputs) + output) * shape_.inputs);
      for (int64_t input = 0; input < shape_.inputs; input += kInputBlock) {
        for (int64_t tile = 0; tile < tiles; ++tile) {
          const int64_t first = share_start(tile, tiles, kInputBlock);
          multiply_.add({.rows = share_start(tile + 1, tiles, kInputBlock) - first,
                         .runs = runs_,
                         .a = x_.get() + (input * x_words) + first,
                         .a_row = 1,
                         .a_step = kInputBlock,
                         .b = dy_.get() + (output * dy_words),
                         .c = panel + ((input + first) * multiply_.columns),
                         .c_row = multiply_.columns});
        }
      }
    }
  }

  ConvolutionShape shape_;
  Multiplier multiply_;
  Aligned<float> sums_;
  Aligned<uint32_t> x_;
  Aligned<uint32_t> dy_;
  std::vector<Run> runs_;
};

}  // namespace

template <class T>
void ConvolutionKernel<T>::backward_weight(const T* x, const T* dy, float* dweight) const {
  const int64_t units = WeightSum<T>::units(shape);
  const int64_t shares = std::min<int64_t>(cpu.threads, units);
  std::vector<WeightSum<T>> sums;
  sums.reserve(shares);
  for (int64_t share = 0; share < shares; ++share) sums.emplace_back(cpu.isa, shape);
  run_tasks(cpu, shares, [&](int64_t share) {
    sums[share].sum(x, dy, share_start(share, shares, units), share_start(share + 1, shares, units));
  });
  run_tasks(cpu, shape.outputs, [&](int64_t output) {
    float* filter = dweight + (output * shape.inputs * shape.taps());
    std::fill_n(filter, shape.inputs * shape.taps(), 0.0F);
    for (const WeightSum<T>& sum : sums) {
      for (int64_t tap = 0; tap < shape.taps(); ++tap) {
        const float* from = sum.start_of(output) + (tap * shape.outputs * shape.inputs);
        for (int64_t i = 0; i < shape.inputs; ++i) filter[(i * shape.taps()) + tap] += from[i * sum.input_stride()];
      }
    }
  });
}

template void ConvolutionKernel<float>::backward_weight(const float*, const float*, float*) const;
template void ConvolutionKernel<Bf16>::backward_weight(const Bf16*, const Bf16*, float*) const;

}  // namespace core
