// Forward, and backward to the input. In both, each pixel that is written is a sum over some taps of pixels read.
#include "core/engine/cpu/convolution.hpp"

#include <vector>

#include "core/engine/cpu/filters.hpp"

namespace core {
namespace {

struct Side {
  int64_t height;
  int64_t width;
  int64_t channels;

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

// A panel for each `columns` channels written: [taps, words read, columns].
template <class T>
Aligned<Word> pack_weight(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight,
                          int64_t columns) {
  const int64_t taps = shape.taps();
  const int64_t words = (forward ? shape.inputs : shape.outputs) / kPerWord<T>;
  auto packed = aligned<Word>(taps * shape.inputs * shape.outputs / kPerWord<T>);
  each_word_of_filters<T>(cpu, shape, forward, weight, columns, [&](int64_t panel, int64_t word, const float* filters) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* line = filters + (tap * columns);
      pair_up<T>(line, line + (taps * columns), columns,
                 packed.get() + (((((panel * taps) + tap) * words) + word) * columns));
    }
  });
  return packed;
}

template <class T>
void gather(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const T* read, const float* weight,
            T* written) {
  const Side input{shape.height, shape.width, shape.inputs};
  const Side output{shape.output_height(), shape.output_width(), shape.outputs};
  const Side& from = forward ? input : output;
  const Side& to = forward ? output : input;
  const Multiplier multiply = multiplier<T>(cpu.isa, to.channels);
  const auto panels = pack_weight<T>(cpu, shape, forward, weight, multiply.columns);
  const auto runs = runs_of_pixels(shape, forward, from.width, from.channels / kPerWord<T>, multiply.columns);
  const int64_t groups = divide_up(shape.images, kTileRows);
  // A task writes one row of a few images, so what it reads stays in the cache for all the panels. Meanwhile it fetches
  // that row's share of the next few.
  run_tasks(cpu, groups * to.height, [&](int64_t task) {
    const auto [first, images] = portion_of(task / to.height, groups, shape.images);
    const int64_t row_start = task % to.height * to.width;
    const int64_t next = task + 2;
    const auto [next_first, next_images] = portion_of(next / to.height, groups, shape.images);
    const Portion wanted = portion_of(next % to.height, to.height, from.height * from.width) * from.channels;
    Lookahead ahead(to.channels / multiply.columns * to.width);
    if (next < groups * to.height)
      ahead.add(read + (next_first * from.elements()) + wanted.first, next_images, wanted.count, from.elements());
    for (int64_t channel = 0; channel < to.channels; channel += multiply.columns) {
      for (int64_t pixel = row_start; pixel < row_start + to.width; ++pixel) {
        ahead.fetch();
        multiply.store({.rows = images,
                        .runs = runs[pixel],
                        .a = read + (first * from.elements()),
                        .a_row = from.elements() / kPerWord<T>,
                        .a_step = 1,
                        .b = panels.get() + (channel * shape.taps() * from.channels / kPerWord<T>),
                        .c = written + (first * to.elements()) + (pixel * to.channels) + channel,
                        .c_row = to.elements()});
      }
    }
  });
}

}  // namespace

template <class T>
void ConvolutionKernel<T>::forward(const T* x, const float* weight, T* y) const {
  gather(cpu, shape, true, x, weight, y);
}

template <class T>
void ConvolutionKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  gather(cpu, shape, false, dy, weight, dx);
}

template struct ConvolutionKernel<float>;
template struct ConvolutionKernel<Bf16>;

}  // namespace core
