// Backward to the weight. Each point's [inputs, outputs] is a sum over cells.
#include "core/engine/cpu/products.hpp"
#include "core/engine/cpu/winograd.hpp"
#include "core/engine/cpu/winograd_cells.hpp"

namespace core {
namespace {

constexpr int64_t kDepth = 128;  // words of cells that are summed at once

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

// One thread's work in int16. Floats would not stay in the cache until they are quantized, so it turns a stretch of
// cells one strip of 16 channels at a time, and shares no points with another thread.
class QuantizedSum {
 public:
  QuantizedSum(const Cpu& cpu, const Cells<const float>& read, const Cells<const float>& written, int64_t most_panels)
      : transforms_(transforms_for<float>(cpu.isa)),
        tiles_(multiplier<float>(cpu, written.channels())),
        read_(read),
        written_(written),
        zeros_(std::max(read.channels(), written.channels())),
        strip_(aligned<Word>(kPoints * kStripPoint)),
        slopes_(aligned<Word>(kPoints * most_panels * kPanel)) {}

  // Writes the terms of at most kDepth cells for some panels into `sums`, or adds them.
  void compute(const Portion& cells, const Portion& panels, float* sums, int64_t sum_point, bool adds) {
    for (int64_t i = 0; i < cells.count; ++i) {
      windows_[i] = read_.square<4>(cells.first + i, zeros_.data());
      cells_[i] = written_.square<2>(cells.first + i, zeros_.data());
    }
    const auto slopes_of = [&](int64_t point, int64_t panel) {
      return slopes_.get() + (((point * panels.count) + panel) * kPanel);
    };
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      for (int64_t i = 0; i < cells.count; ++i) {
        transforms_.from_cells({moved(cells_[i], (panels.first + panel) * kInt16Columns)}, kLineWords,
                               {strip_.get() + (i * kLineWords), kStripPoint, kLineWords, 0});
      }
      for (int64_t point = 0; point < kPoints; ++point)
        quantize_panel(strip_.get() + (point * kStripPoint), cells.count, slopes_of(point, panel));
    }
    const Run run{0, 0, divide_up(cells.count, 2)};
    Lookahead ahead(read_.channels() / kLineWords * kPoints * panels.count * kTilesPerLine);
    for (const Cells<const float>& side : {read_, written_}) side.want({cells.end(), cells.count}, ahead);
    for (int64_t input = 0; input < read_.channels(); input += kLineWords) {
      for (int64_t i = 0; i < cells.count; ++i) {
        transforms_.from_window(moved(windows_[i], input), kLineWords,
                                reinterpret_cast<float*>(strip_.get() + (i * kLineWords)), kStripPoint);
      }
      for (int64_t point = 0; point < kPoints; ++point) {
        Word* lines = strip_.get() + (point * kStripPoint);
        quantize_panel(lines, cells.count, lines);
        for (int64_t panel = 0; panel < panels.count; ++panel) {
          float* sum = sums + ((((panels.first + panel) * kPoints) + point) * sum_point) + (input * kInt16Columns);
          multiply_lines(tiles_, {&run, 1}, lines + kLineWords, slopes_of(point, panel) + kLineWords, sum,
                         kInt16Columns, adds, ahead);
        }
      }
    }
  }

 private:
  static constexpr int64_t kStripPoint = spaced<float>(kDepth * kLineWords);
  static constexpr int64_t kPanel = quantized_panel_words(kDepth);

  template <size_t kPixels>
  static std::array<const float*, kPixels> moved(std::array<const float*, kPixels> pixels, int64_t channels) {
    for (const float*& pixel : pixels) pixel += channels;
    return pixels;
  }

  WinogradTransforms<float> transforms_;
  Multiplier tiles_;
  Cells<const float> read_;
  Cells<const float> written_;
  std::vector<float> zeros_;
  Aligned<Word> strip_;   // [points, cells, 16]
  Aligned<Word> slopes_;  // [points, panels], quantized
  std::array<std::array<const float*, 16>, kDepth> windows_{};
  std::array<std::array<const float*, 4>, kDepth> cells_{};
};

// Each share of the cells has its own copy of the sums, and each slice of the outputs turns the windows anew. Turning a
// value, or adding one of a copy, costs about as much as multiplying it with one panel.
void sum_in_int16(const Cpu& cpu, const ConvolutionShape& shape, const float* x, const float* dy, float* dweight) {
  const Cells<const float> read(shape, x, shape.inputs);
  const Cells<const float> written(shape, dy, shape.outputs);
  const int64_t panels = shape.outputs / kInt16Columns;
  const int64_t stretches = divide_up(read.count(), kDepth);
  const auto slices_for = [&](int64_t shares) { return std::min(panels, cpu.threads / shares); };
  const auto cost = [&](int64_t shares) {
    const int64_t slices = slices_for(shares);
    return (divide_up(stretches, shares) * kDepth * (divide_up(panels, slices) + 1) * kInt16Columns) +
           (shares * shape.outputs * kInt16Columns / cpu.threads);
  };
  int64_t shares = 1;
  for (int64_t more = 2; more <= std::min<int64_t>(cpu.threads, stretches); ++more)
    shares = cost(more) < cost(shares) ? more : shares;
  const int64_t slices = slices_for(shares);
  const int64_t sum_point = spaced<float>(shape.inputs * kInt16Columns);
  const int64_t floats = panels * kPoints * sum_point;
  const auto sums = aligned<float>(shares * floats);
  const auto make_room = [&] { return QuantizedSum(cpu, read, written, divide_up(panels, slices)); };
  run_tasks(cpu, slices * shares, make_room, [&](int64_t task, QuantizedSum& sum) {
    const Portion own = portion_of(task / slices, shares, stretches);
    for (int64_t stretch = own.first; stretch < own.end(); ++stretch) {
      sum.compute(portion_of(stretch, stretches, read.count()), portion_of(task % slices, slices, panels),
                  sums.get() + (task / slices * floats), sum_point, stretch > own.first);
    }
  });
  run_tasks(cpu, shares > 1 ? panels * kPoints : 0, [&](int64_t part) {
    float* first = sums.get() + (part * sum_point);
    add_rows<float>({first + floats, shares - 1, shape.inputs * kInt16Columns, floats}, first);
  });
  unpack_weight<float>(cpu, shape, sums.get(), kInt16Columns, sum_point, dweight);
}

}  // namespace

// All threads turn a stretch of cells, and then each takes some of the points' sums over it.
template <class T>
void WinogradKernel<T>::backward_weight(const T* x, const T* dy, float* dweight) const {
  if constexpr (std::is_same_v<T, float>) {
    if (cpu.uses_int16) return sum_in_int16(cpu, shape, x, dy, dweight);
  }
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
    const Run run{0, 0, own.count};
    run_tasks(cpu, kPoints * panels, [&](int64_t task) {
      const int64_t point = task / panels;
      const int64_t panel = task % panels;
      const Portion next = portion_of(task, kPoints * panels, own.count * kPerWord<T>);
      Lookahead ahead(shape.inputs / kLineWords * kTilesPerLine);
      for (const Cells<const T>& side : {read, written})
        side.want({(own.end() * kPerWord<T>)+next.first, next.count}, ahead);
      for (int64_t input = 0; input < shape.inputs; input += kLineWords) {
        multiply_lines(tiles, {&run, 1}, windows.get() + (point * window_point) + (input / kLineWords * strip),
                       cells.get() + (point * cell_point) + (panel * kDepth * tiles.columns),
                       sums.get() + (((panel * kPoints) + point) * sum_point) + (input * tiles.columns), tiles.columns,
                       stretch > 0, ahead);
      }
    });
  }
  unpack_weight<T>(cpu, shape, sums.get(), tiles.columns, sum_point, dweight);
}

template void WinogradKernel<float>::backward_weight(const float*, const float*, float*) const;
template void WinogradKernel<Bf16>::backward_weight(const Bf16*, const Bf16*, float*) const;

}  // namespace core
