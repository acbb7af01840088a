// Forward, and backward to the input. In both, each pixel that is written is a sum over some taps of pixels read.
#include "core/engine/kernels/convolution.hpp"

#include <vector>

#include "core/engine/kernels/packing.hpp"
#include "core/engine/kernels/tasks.hpp"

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

// Both directions have a panel for each `columns` channels written: [taps, words read, columns].
template <class T>
Aligned<Word> pack_for_forward(const Cpu& cpu, const ConvolutionShape& shape, const float* weight, int64_t columns) {
  const int64_t taps = shape.taps();
  const int64_t words = shape.inputs / kPerWord<T>;
  const int64_t strips = shape.inputs / kLineWords;
  auto packed = aligned<Word>(taps * words * shape.outputs);
  const auto make_room = [&] { return aligned<float>(kLineWords * taps * columns); };
  run_tasks(cpu, shape.outputs / columns * strips, make_room, [&](int64_t task, const Aligned<float>& room) {
    const int64_t panel = task / strips;
    const int64_t first = task % strips * kLineWords;
    transpose(weight + (((panel * columns * shape.inputs) + first) * taps), shape.inputs * taps, columns,
              kLineWords * taps, room.get(), columns);
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t input = 0; input < kLineWords; input += kPerWord<T>) {
        const float* line = room.get() + (((input * taps) + tap) * columns);
        const int64_t word = (((panel * taps) + tap) * words) + ((first + input) / kPerWord<T>);
        pair_up<T>(line, line + (taps * columns), columns, packed.get() + (word * columns));
      }
    }
  });
  return packed;
}

template <class T>
Aligned<Word> pack_for_backward(const Cpu& cpu, const ConvolutionShape& shape, const float* weight, int64_t columns) {
  const int64_t taps = shape.taps();
  const int64_t words = shape.outputs / kPerWord<T>;
  const int64_t filter = shape.inputs * taps;
  auto packed = aligned<Word>(words * filter);
  const auto make_room = [&] { return aligned<Word>(filter); };
  run_tasks(cpu, words, make_room, [&](int64_t word, const Aligned<Word>& room) {
    const float* first = weight + (word * kPerWord<T> * filter);
    pair_up<T>(first, first + filter, filter, room.get());
    for (int64_t input = 0; input < shape.inputs; input += columns) {
      transpose(room.get() + (input * taps), taps, columns, taps,
                packed.get() + (input * taps * words) + (word * columns), words * columns);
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
  const auto panels = (forward ? pack_for_forward<T> : pack_for_backward<T>)(cpu, shape, weight, multiply.columns);
  const auto runs = runs_of_pixels(shape, forward, from.width, from.channels / kPerWord<T>, multiply.columns);
  const int64_t groups = divide_up(shape.images, kTileRows);
  // A task writes one row of a few images, so what it reads stays in the cache for all the panels.
  run_tasks(cpu, groups * to.height, [&](int64_t task) {
    const auto [first, images] = portion_of(task / to.height, groups, shape.images);
const int64_t row_start = task % to.height * to.width;
    for (int64_t channel = 0; channel < to.channels; channel += multiply.columns) {
      for (int64_t pixel = row_start; pixel < row_start + to.width; ++pixel) {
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
