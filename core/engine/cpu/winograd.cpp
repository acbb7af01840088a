#include "core/engine/cpu/winograd.hpp"

#include "core/engine/cpu/filters.hpp"
#include "core/engine/cpu/winograd_points.hpp"

namespace core {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kBlockCells = 48;  // that a thread takes through all three stages
constexpr int64_t kDepth = 128;      // words of cells that are summed into the weight's gradient at once

// The distance between points of `count` elements. The extra line keeps them from falling into one set of the cache.
template <class T>
constexpr int64_t spaced(int64_t count) {
  return count + (kLineWords * kPerWord<T>);
}

// Images as cells, which are numbered row by row and image by image. T is const for images that are read.
template <class T>
class Cells {
 public:
  Cells(const ConvolutionShape& shape, T* images, int64_t channels)
      : shape_(shape),
        images_(images),
        channels_(channels),
        across_(divide_up(shape.width, 2)),
        down_(divide_up(shape.height, 2)) {}

  int64_t count() const { return shape_.images * down_ * across_; }
  int64_t channels() const { return channels_; }

  // The pixels of a cell, with a side of 2, or of the window around it, with 4. Those that are missing are `outside`.
  template <int kSide>
  std::array<T*, size_t{kSide} * kSide> square(int64_t cell, T* outside, int64_t channel = 0) const {
    const int64_t image = cell / (down_ * across_);
    const int64_t top = (cell / across_ % down_ * 2) + 1 - (kSide / 2);
    const int64_t left = (cell % across_ * 2) + 1 - (kSide / 2);
    std::array<T*, size_t{kSide} * kSide> pixels;  // NOLINT(*-member-init)
#pragma GCC unroll 16
    for (int i = 0; i < kSide * kSide; ++i) {
      const int64_t y = top + (i / kSide);
      const int64_t x = left + (i % kSide);
      const bool is_inside = image < shape_.images && y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
      pixels[i] =
          is_inside ? images_ + (((((image * shape_.height) + y) * shape_.width) + x) * channels_) + channel : outside;
    }
    return pixels;
  }

  // The rows of pixels in which some cells lie, and the row below.
  void want(const Portion& cells, Lookahead& ahead) const {
    const int64_t rows = shape_.images * shape_.height;
    const auto top = [&](int64_t cell) {
      return (cell / (down_ * across_) * shape_.height) + (cell / across_ % down_ * 2);
    };
    const int64_t first = std::min(rows, top(cells.first));
    const int64_t length = shape_.width * channels_;
    ahead.add(images_ + (first * length), std::min(rows, top(cells.end() - 1) + 3) - first, length, length);
  }

 private:
  ConvolutionShape shape_;
  T* images_;
  int64_t channels_;
  int64_t across_;
  int64_t down_;
};

// A panel for each `columns` channels written, and each point: [words read, columns]. Backwards the filters are
// flipped.
template <class T>
Aligned<Word> pack_weight(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight,
                          int64_t columns, int64_t point) {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  auto packed = aligned<Word>((forward ? shape.outputs : shape.inputs) / columns * kPoints * point);
  each_word_of_filters<T>(cpu, shape, forward, weight, columns, [&](int64_t panel, int64_t word, const float* filters) {
    Squares<float, 3> taps{};
    for (int64_t i = 0; i < kPerWord<T> * kTaps; ++i)
      taps[i / kTaps][forward ? i % kTaps : kTaps - 1 - (i % kTaps)] = filters + (i * columns);
    transforms.from_filters(taps, columns,
                            {packed.get() + (panel * kPoints * point) + (word * columns), point, columns, 0});
  });
  return packed;
}

template <class T>
void convolve(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const Cells<const T>& read,
              const float* weight, const Cells<T>& written) {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  const Multiplier tiles = multiplier<T>(cpu, written.channels());
  const int64_t words = read.channels() / kPerWord<T>;
  const int64_t weight_point = spaced<float>(words * tiles.columns);
  const int64_t cell_words = tiles.is_int16 ? quantized_words(words) : words;
  const int64_t window_point = spaced<Word>(kBlockCells * cell_words);
  const int64_t sum_point = spaced<float>(kBlockCells * tiles.columns);
  const auto panels = pack_weight<T>(cpu, shape, forward, weight, tiles.columns, weight_point);
  if (tiles.is_int16)
    quantize_panels(cpu, panels.get(), written.channels() / kInt16Columns * kPoints, words, weight_point);
  const std::vector<T> zeros(read.channels());
  const Run run{0, 0, tiles.is_int16 ? words / 2 : words};
  const int64_t blocks = divide_up(divide_up(read.count(), kBlockCells), cpu.threads) * cpu.threads;
  const auto make_room = [&] {
    return std::pair(aligned<Word>(kPoints * window_point),
                     aligned<float>(kPoints * std::max(sum_point, spaced<float>(words))));
  };
  // Points that are to be quantized first go to `sums`, which are free until all are made.
  const auto turn_window = [&](int64_t cell, Word* points, float* sums) {
    const auto pixels = read.template square<4>(cell, zeros.data());
    if (!tiles.is_int16)
      return transforms.from_window(pixels, read.channels(), reinterpret_cast<T*>(points), window_point * kPerWord<T>);
    transforms.from_window(pixels, words, reinterpret_cast<T*>(sums), spaced<float>(words));
    quantize_rows(sums, spaced<float>(words), kPoints, words, points, window_point);
  };
  const auto compute = [&](int64_t block, Word* windows, float* sums) {
    const Portion cells = portion_of(block, blocks, read.count());
    for (int64_t i = 0; i < cells.count; ++i) turn_window(cells.first + i, windows + (i * cell_words), sums);
    const int64_t groups = divide_up(cells.count, kTileRows);
    Lookahead ahead(std::max<int64_t>(written.channels() / tiles.columns * kPoints * groups, 1));
    read.want({cells.end(), cells.count}, ahead);
    written.want(cells, ahead);
    for (int64_t channel = 0; channel < written.channels(); channel += tiles.columns) {
      for (int64_t point = 0; point < kPoints; ++point) {
        const Word* panel = panels.get() + (((channel / tiles.columns * kPoints) + point) * weight_point);
        for (int64_t group = 0; group < groups; ++group) {
          const auto [first, rows] = portion_of(group, groups, cells.count);
          ahead.fetch();
          tiles.store_floats({rows,
                              {&run, 1},
                              windows + (point * window_point) + (first * cell_words) + tiles.scale_words(),
                              cell_words,
                              1,
                              panel + tiles.scale_words(),
                              sums + (point * sum_point) + (first * tiles.columns),
                              tiles.columns});
        }
      }
      std::array<T, kMostTileColumns> nowhere;  // NOLINT(*-member-init)
      for (int64_t i = 0; i < cells.count; ++i) {
        transforms.to_cell(sums + (i * tiles.columns), sum_point, tiles.columns,
                           written.template square<2>(cells.first + i, nowhere.data(), channel));
      }
    }
  };
  run_portions(cpu, blocks, make_room, [&](const Portion& own, const auto& room) {
    for (int64_t block = own.first; block < own.end(); ++block) compute(block, room.first.get(), room.second.get());
  });
}

// `sums` is [outputs / columns, points, inputs, columns].
template <class T>
void unpack_weight(const Cpu& cpu, const ConvolutionShape& shape, const float* sums, int64_t columns, int64_t point,
                   float* dweight) {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  const int64_t strips = shape.inputs / kLineWords;
  const auto make_room = [&] { return aligned<float>(kLineWords * kTaps * columns); };
  run_tasks(cpu, shape.outputs / columns * strips, make_room, [&](int64_t task, const Aligned<float>& room) {
    const int64_t panel = task / strips;
    const int64_t first = task % strips * kLineWords;
    for (int64_t i = 0; i < kLineWords; ++i)
      transforms.to_filter(sums + (panel * kPoints * point) + ((first + i) * columns), point, columns,
                           room.get() + (i * kTaps * columns));
    transpose(room.get(), columns, kLineWords * kTaps, columns,
              dweight + (((panel * columns * shape.inputs) + first) * kTaps), shape.inputs * kTaps);
  });
}

}  // namespace

template <class T>
void WinogradKernel<T>::forward(const T* x, const float* weight, T* y) const {
  convolve<T>(cpu, shape, true, {shape, x, shape.inputs}, weight, {shape, y, shape.outputs});
}

template <class T>
void WinogradKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  convolve<T>(cpu, shape, false, {shape, dy, shape.outputs}, weight, {shape, dx, shape.inputs});
}

// All threads turn a stretch of cells, and then each takes some of the points' sums over it.
template <class T>
void WinogradKernel<T>::backward_weight(const T* x, const T* dy, float* dweight) const {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  const Multiplier tiles = multiplier<T>(cpu, shape.outputs);
  // More threads than points' sums would idle, and the direct kernel has work for all.
  if (cpu.threads > kPoints * shape.outputs / tiles.columns)
    return ConvolutionKernel<T>{cpu, shape}.backward_weight(x, dy, dweight);
  const Cells<const T> read(shape, x, shape.inputs);
  const Cells<const T> written(shape, dy, shape.outputs);
  const int64_t panels = shape.outputs / tiles.columns;
  const int64_t strip = spaced<float>(kDepth * kLineWords);
  const int64_t window_point = spaced<float>(shape.inputs / kLineWords * strip);
  const int64_t cell_point = spaced<float>(shape.outputs * kDepth);
  const int64_t sum_point = spaced<float>(shape.inputs * tiles.columns);
  const auto windows = aligned<Word>(kPoints * window_point);  // each point is [inputs / 16, depth, 16]
  const auto cells = aligned<Word>(kPoints * cell_point);      // and [panels, depth, columns]
  const auto sums = aligned<float>(panels * kPoints * sum_point);
  const std::vector<T> zeros(std::max(shape.inputs, shape.outputs));
  const int64_t words = divide_up(read.count(), kPerWord<T>);
  const int64_t lot = divide_up(kDepth, 8 * int64_t{cpu.threads});
  const int64_t stretches = divide_up(words, kDepth);
  for (int64_t stretch = 0; stretch < stretches; ++stretch) {
    const Portion own = portion_of(stretch, stretches, words);
    run_tasks(cpu, divide_up(own.count, lot), [&](int64_t task) {
      for (int64_t word = task * lot; word < std::min((task + 1) * lot, own.count); ++word) {
        const int64_t cell = (own.first + word) * kPerWord<T>;
        const int64_t last = cell + kPerWord<T> - 1;
        transforms.from_windows(
            {read.template square<4>(cell, zeros.data()), read.template square<4>(last, zeros.data())}, shape.inputs,
            {windows.get() + (word * kLineWords), window_point, kLineWords, strip});
        transforms.from_cells(
            {written.template square<2>(cell, zeros.data()), written.template square<2>(last, zeros.data())},
            shape.outputs, {cells.get() + (word * tiles.columns), cell_point, tiles.columns, kDepth * tiles.columns});
      }
    });
    const Run run{0, 0, tiles.is_int16 ? divide_up(own.count, 2) : own.count};
    run_tasks(cpu, tiles.is_int16 ? kPoints : 0, [&](int64_t point) {
      for (int64_t i = 0; i < shape.inputs / kLineWords; ++i) {
        Word* panel = windows.get() + (point * window_point) + (i * strip);
        quantize_panel(panel, own.count, panel);
      }
      for (int64_t i = 0; i < panels; ++i) {
        Word* panel = cells.get() + (point * cell_point) + (i * kDepth * tiles.columns);
        quantize_panel(panel, own.count, panel);
      }
    });
    run_tasks(cpu, kPoints * panels, [&](int64_t task) {
      const int64_t point = task / panels;
      const int64_t panel = task % panels;
      const Portion next = portion_of(task, kPoints * panels, own.count * kPerWord<T>);
      Lookahead ahead(shape.inputs / kLineWords * kTilesPerLine);
      for (const Cells<const T>& side : {read, written})
        side.want({(own.end() * kPerWord<T>)+next.first, next.count}, ahead);
      for (int64_t input = 0; input < shape.inputs; input += kLineWords) {
        multiply_lines(tiles, {&run, 1}, windows.get() + (point * window_point) + (input / kLineWords * strip) + tiles.scale_words(),
                       cells.get() + (point * cell_point) + (panel * kDepth * tiles.columns) + tiles.scale_words(),
                       sums.get() + (((panel * kPoints) + point) * sum_point) + (input * tiles.columns), tiles.columns,
                       stretch > 0, ahead);
      }
    });
  }
  unpack_weight<T>(cpu, shape, sums.get(), tiles.columns, sum_point, dweight);
}

template struct WinogradKernel<float>;
template struct WinogradKernel<Bf16>;

}  // namespace core
