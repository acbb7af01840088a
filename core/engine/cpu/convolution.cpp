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

// What one row of the result is made of.
struct RowPlan {
  Portion read{0, 0};                    // rows
  std::vector<std::vector<Run>> pixels;  // where each one's taps start in those rows, and in a panel of the weights
  int64_t most_taps = 0;
};

std::vector<RowPlan> plan_rows(const ConvolutionShape& shape, bool forward, int64_t read_width, int64_t words,
                               int64_t columns) {
  const Links across = links_along(shape, shape.width, shape.output_width(), forward);
  std::vector<RowPlan> rows;
  for (const std::vector<Link>& ys : links_along(shape, shape.height, shape.output_height(), forward)) {
    RowPlan& row = rows.emplace_back();
    if (!ys.empty()) row.read = {ys.front().read, ys.back().read + 1 - ys.front().read};
    for (const std::vector<Link>& xs : across) {
      std::vector<Run>& runs = row.pixels.emplace_back();
      runs.reserve(ys.size() * xs.size());
      for (const Link& y : ys) {
        for (const Link& x : xs) {
          const int64_t tap = (y.offset * shape.kernel) + x.offset;
          const Run run{(((y.read - row.read.first) * read_width) + x.read) * words, tap * words * columns, words};
          append(runs, run, 1, columns);
        }
      }
      row.most_taps = std::max(row.most_taps, std::ssize(ys) * std::ssize(xs));
    }
  }
  return rows;
}

// A panel is one part, of [taps, words read, columns].
template <class T>
PackedFilters<T> pack_weight(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight) {
  const int64_t taps = shape.taps();
  const int64_t words = (forward ? shape.inputs : shape.outputs) / kPerWord<T>;
  const auto write = [&](int64_t word, const float* filters, int64_t columns, Word* panel, int64_t /*part*/) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* line = filters + (tap * columns);
      pair_up<T>(line, line + (taps * columns), columns, panel + (((tap * words) + word) * columns));
    }
  };
  return {cpu, shape, forward, weight, 1, taps * words, write};
}

template <class T>
void gather(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const T* read, const float* weight,
            T* written) {
  const Side input{shape.height, shape.width, shape.inputs};
  const Side output{shape.output_height(), shape.output_width(), shape.outputs};
  const Side& from = forward ? input : output;
  const Side& to = forward ? output : input;
  const PackedFilters<T> filters = pack_weight<T>(cpu, shape, forward, weight);
  const Multiplier& tiles = filters.tiles;
  const std::vector<RowPlan> rows =
      plan_rows(shape, forward, from.width, from.channels / tiles.per_word, tiles.columns);
  const int64_t groups = divide_up(shape.images, kTileRows);
  const int64_t room_stride = tiles.is_int16 ? quantized_words(shape.kernel * from.width * from.channels) : 0;
  const auto make_room = [&] { return aligned<Word>(kTileRows * room_stride); };
  // A unit is one row of a few images, so what it reads stays in the cache for all the panels. Meanwhile it fetches
  // that row's share of the next few.
  const auto compute = [&](int64_t unit, Word* room) {
    const auto [first, images] = portion_of(unit / to.height, groups, shape.images);
    const RowPlan& row = rows[unit % to.height];
    const int64_t next = unit + 2;
    const auto [next_first, next_images] = portion_of(next / to.height, groups, shape.images);
    const Portion wanted = portion_of(next % to.height, to.height, from.height * from.width) * from.channels;
    Lookahead ahead(to.channels / tiles.columns * to.width);
    if (next < groups * to.height)
      ahead.add(read + (next_first * from.elements()) + wanted.first, next_images, wanted.count, from.elements());
    const T* pixels = read + (first * from.elements()) + (row.read.first * from.width * from.channels);
    Tile tile{images, {}, pixels, from.elements() / kPerWord<T>, 1, nullptr, nullptr, to.elements()};
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t i = 0; tiles.is_int16 && i < images; ++i) {
        quantize_pixels(pixels + (i * from.elements()), row.read.count * from.width, from.channels, row.most_taps,
                        room + (i * room_stride));
      }
      if (tiles.is_int16) std::tie(tile.a, tile.a_row) = std::pair(room + kLineWords, room_stride);
    }
    T* const line = written + (first * to.elements()) + (unit % to.height * to.width * to.channels);
    for (int64_t channel = 0; channel < to.channels; channel += tiles.columns) {
      tile.b = filters.operand(channel);
      for (int64_t pixel = 0; pixel < to.width; ++pixel) {
        tile.runs = row.pixels[pixel];
        tile.c = line + (pixel * to.channels) + channel;
        ahead.fetch();
        tiles.store(tile);
      }
    }
  };
  run_portions(cpu, groups * to.height, make_room, [&](const Portion& own, const Aligned<Word>& room) {
    for (int64_t unit = own.first; unit < own.end(); ++unit) compute(unit, room.get());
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
