#include "core/engine/cpu/winograd.hpp"

#include "core/engine/cpu/filters.hpp"
#include "core/engine/cpu/winograd_cells.hpp"

namespace core {
namespace {

constexpr int64_t kBlockCells = 48;  // that a thread takes through all three stages

// Each point is a part, of [words read, columns]. Backwards the filters are flipped.
template <class T>
PackedFilters<T> pack_weight(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight) {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  const auto write = [&](int64_t word, const float* filters, int64_t columns, Word* panel, int64_t point) {
    Squares<float, 3> taps{};
    for (int64_t i = 0; i < kPerWord<T> * kTaps; ++i)
      taps[i / kTaps][forward ? i % kTaps : kTaps - 1 - (i % kTaps)] = filters + (i * columns);
    transforms.from_filters(taps, columns, {panel + (word * columns), point, columns, 0});
  };
  return {cpu, shape, forward, weight, kPoints, (forward ? shape.inputs : shape.outputs) / kPerWord<T>, write};
}

template <class T>
void convolve(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const Cells<const T>& read,
              const float* weight, const Cells<T>& written) {
  const WinogradTransforms<T> transforms = transforms_for<T>(cpu.isa);
  const PackedFilters<T> filters = pack_weight<T>(cpu, shape, forward, weight);
  const Multiplier& tiles = filters.tiles;
  const int64_t words = read.channels() / kPerWord<T>;
  const int64_t cell_words = tiles.is_int16 ? quantized_words(words) : words;
  const int64_t window_point = spaced<float>(kBlockCells * cell_words);
  const int64_t sum_point = spaced<float>(kBlockCells * tiles.columns);
  const std::vector<T> zeros(read.channels());
  const Run run{0, 0, read.channels() / tiles.per_word};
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
    std::array<Portion, kBlockCells / kTileRows> rows_of;  // NOLINT(*-member-init)
    for (int64_t group = 0; group < groups; ++group) rows_of[group] = portion_of(group, groups, cells.count);
    Lookahead ahead(std::max<int64_t>(written.channels() / tiles.columns * kPoints * groups, 1));
    read.want({cells.end(), cells.count}, ahead);
    written.want(cells, ahead);
    for (int64_t channel = 0; channel < written.channels(); channel += tiles.columns) {
      for (int64_t point = 0; point < kPoints; ++point) {
        const Word* panel = filters.operand(channel, point);
        for (int64_t group = 0; group < groups; ++group) {
          const auto [first, rows] = rows_of[group];
          ahead.fetch();
          tiles.store_floats({rows,
                              {&run, 1},
                              windows + (point * window_point) + (first * cell_words) + tiles.scale_words(),
                              cell_words,
                              1,
                              panel,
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

}  // namespace

template <class T>
void WinogradKernel<T>::forward(const T* x, const float* weight, T* y) const {
  convolve<T>(cpu, shape, true, {shape, x, shape.inputs}, weight, {shape, y, shape.outputs});
}

template <class T>
void WinogradKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  convolve<T>(cpu, shape, false, {shape, dy, shape.outputs}, weight, {shape, dx, shape.inputs});
}

template struct WinogradKernel<float>;
template struct WinogradKernel<Bf16>;

}  // namespace core
