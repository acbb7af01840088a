#include "core/engine/kernels/convolution.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "core/engine/kernels/tasks.hpp"
#include "core/engine/kernels/tiles.hpp"

namespace core {
namespace {

template <class T>
constexpr int64_t kPerWord = sizeof(float) / sizeof(T);

// Not initialised. It starts on a cache line, so that no vector straddles two.
template <class T>
auto aligned(int64_t count) {
  static constexpr std::align_val_t kLine{64};
  const auto release = [](T* memory) { operator delete(memory, kLine); };
  return std::unique_ptr<T, decltype(release)>(static_cast<T*>(operator new(count * sizeof(T), kLine)));
}

// Where a share starts, when `count` things are dealt into shares that differ by at most one.
int64_t share_start(int64_t share, int64_t shares, int64_t count) { return share * count / shares; }

// ---- Forward, and backward to the input: each pixel written is a sum over some taps of pixels read ----

struct Side {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t weight_stride;  // between its channels

  int64_t elements() const { return height * width * channels; }
};

// An offset in the kernel, and the row or column that is read with it.
struct Link {
  int64_t offset;
  int64_t read;
};
using Links = std::vector<std::vector<Link>>;  // for each row or column that is written

Links links_along(const ConvolutionShape& shape, int64_t inputs, int64_t outputs, bool forward) {
  Links links(forward ? outputs : inputs);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t offset = 0; offset < shape.kernel; ++offset) {
      const int64_t input = shape.source(output, offset);
      if (input >= 0 && input < inputs) links[forward ? output : input].push_back({offset, forward ? input : output});
    }
  }
  return links;
}

// For each pixel written, where its taps start in an image and in a panel of the weights.
std::vector<std::vector<Run>> runs_of_pixels(const ConvolutionShape& shape, bool forward, int64_t read_width,
                                             int64_t words, int64_t columns) {
  const Links across = links_along(shape, shape.width, shape.output_width(), forward);
  std::vector<std::vector<Run>> pixels;
  for (const std::vector<Link>& ys : links_along(shape, shape.height, shape.output_height(), forward)) {
    for (const std::vector<Link>& xs : across) {
      std::vector<Run>& runs = pixels.emplace_back();
      runs.reserve(ys.size() * xs.size());
      for (const Link& y : ys) {
        for (const Link& x : xs) {
          const int64_t tap = (y.offset * shape.kernel) + x.offset;
          runs.push_back({((y.read * read_width) + x.read) * words, tap * words * columns, words});
        }
      }
    }
  }
  return pixels;
}

// A panel for each `columns` channels written: [taps, words read, columns, elements of a word].
template <class T>
auto pack_weight(const Cpu& cpu, const float* weight, int64_t taps, const Side& from, const Side& to, int64_t columns) {
  auto packed = aligned<T>(taps * from.channels * to.channels);
  run_tasks(cpu, to.channels / columns, [&](int64_t panel) {
    for (int64_t read = 0; read < from.channels; ++read) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t word = ((((panel * taps) + tap) * from.channels) + read) / kPerWord<T>;
        T* line = packed.get() + (word * columns * kPerWord<T>)+(read % kPerWord<T>);
        const float* source = weight + (panel * columns * to.weight_stride) + (read * from.weight_stride) + tap;
        for (int64_t i = 0; i < columns; ++i) store(line[i * kPerWord<T>], source[i * to.weight_stride]);
      }
    }
  });
  return packed;
}

template <class T>
void gather(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const T* read, const float* weight,
            T* written) {
  const Side input{shape.height, shape.width, shape.inputs, shape.taps()};
  const Side output{shape.output_height(), shape.output_width(), shape.outputs, shape.inputs * shape.taps()};
  const Side& from = forward ? input : output;
  const Side& to = forward ? output : input;
  const Multiplier multiply = multiplier<T>(cpu.isa, to.channels);
  const auto panels = pack_weight<T>(cpu, weight, shape.taps(), from, to, multiply.columns);
  const auto runs = runs_of_pixels(shape, forward, from.width, from.channels / kPerWord<T>, multiply.columns);
  const int64_t groups = divide_up(shape.images, kTileRows);
  // A task writes one row of a few images, so what it reads stays in the cache for all the panels.
  run_tasks(cpu, groups * to.height, [&](int64_t task) {
    const int64_t first = share_start(task / to.height, groups, shape.images);
    const int64_t images = share_start((task / to.height) + 1, groups, shape.images) - first;
    const int64_t row_start = task % to.height * to.width;
    for (int64_t channel = 0; channel < to.channels; channel += multiply.columns) {
      for (int64_t pixel = row_start; pixel < row_start + to.width; ++pixel) {
        multiply.store({.rows = images,
                        .runs = runs[pixel],
                        .a = read + (first * from.elements()),
                        .a_row = from.elements() / kPerWord<T>,
                        .a_step = 1,
                        .b = panels.get() + (channel * shape.taps() * from.channels),
                        .c = written + (first * to.elements()) + (pixel * to.channels) + channel,
                        .c_row = to.elements()});
      }
    }
  });
}

// ---- Backward to the weight: each tap's [inputs, outputs] is a sum over images and pixels ----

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
  decltype(aligned<float>(0)) sums_;
  decltype(aligned<uint32_t>(0)) x_;
  decltype(aligned<uint32_t>(0)) dy_;
  std::vector<Run> runs_;
};

}  // namespace

template <class T>
void ConvolutionKernel<T>::forward(const T* x, const float* weight, T* y) const {
  gather(cpu, shape, true, x, weight, y);
}

template <class T>
void ConvolutionKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  gather(cpu, shape, false, dy, weight, dx);
}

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

template struct ConvolutionKernel<float>;
template struct ConvolutionKernel<Bf16>;

}  // namespace core
