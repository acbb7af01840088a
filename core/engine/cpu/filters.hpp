// Packs a convolution's weight into panels. Only kernels include this.
#pragma once

#include "core/engine/cpu/convolution.hpp"
#include "core/engine/cpu/int16.hpp"
#include "core/engine/cpu/packing.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {

// The forward pass reads the inputs and writes the outputs, and the backward pass does the opposite. There is a panel
// for each tile's columns of the channels written. It has `parts`, each the right-hand side of a product of `depth`.
template <class T>
class PackedFilters {
 public:
  // write(word, filters, columns, panel, part) fills in one word of the channels read, on some thread. `filters` is
  // [channels of the word, taps, columns] in floats, and `part` is the distance between the parts of `panel`.
  template <class Write>
  PackedFilters(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight, int64_t parts,
                int64_t depth, const Write& write)
      : tiles(multiplier<T>(cpu, forward ? shape.outputs : shape.inputs)),
        parts_(parts),
        part_(tiles.is_int16 ? quantized_panel_words(depth) : spaced<float>(depth * tiles.columns)) {
    const int64_t strips = (forward ? shape.inputs : shape.outputs) / kLineWords;
    const int64_t panels = (forward ? shape.outputs : shape.inputs) / tiles.columns;
    const int64_t line = shape.taps() * tiles.columns;
    words_ = aligned<Word>(panels * parts * part_);
    const auto write_strip = [&](int64_t panel, int64_t strip, float* filters, Word* to, int64_t part) {
      read_strip(shape, forward, weight, panel, strip, filters);
      for (int64_t i = 0; i < kLineWords; i += kPerWord<T>)
        write(((strip * kLineWords) + i) / kPerWord<T>, filters + (i * line), tiles.columns, to, part);
    };
    const int64_t whole = tiles.is_int16 ? spaced<float>(depth * tiles.columns) : 0;  // a part before it is quantized
    const auto make_room = [&] { return std::pair(aligned<float>(kLineWords * line), aligned<Word>(parts * whole)); };
    run_tasks(cpu, tiles.is_int16 ? panels : panels * strips, make_room, [&](int64_t task, const auto& room) {
      if (!tiles.is_int16) {
        const int64_t panel = forward ? task / strips : task % panels;  // so that tasks follow the weight's own order
        write_strip(panel, forward ? task % strips : task / panels, room.first.get(), start_of(panel, 0), part_);
        return;
      }
      for (int64_t strip = 0; strip < strips; ++strip) {
        if (strip + 1 < strips) fetch_strip(shape, forward, weight, task, strip + 1);
        write_strip(task, strip, room.first.get(), room.second.get(), whole);
      }
      for (int64_t i = 0; i < parts; ++i) quantize_panel(room.second.get() + (i * whole), depth, start_of(task, i));
    });
  }

  // As a tile's `b`, for the channels written from this one on.
  const Word* operand(int64_t channel, int64_t part = 0) const {
    return start_of(channel / tiles.columns, part) + tiles.scale_words();
  }

  const Multiplier tiles;

 private:
  Word* start_of(int64_t panel, int64_t part) const { return words_.get() + (((panel * parts_) + part) * part_); }

  const float* corner(const ConvolutionShape& shape, bool forward, const float* weight, int64_t panel,
                      int64_t strip) const {
    const int64_t written = panel * tiles.columns;
    const int64_t read = strip * kLineWords;
    return weight + ((forward ? (written * shape.inputs) + read : (read * shape.inputs) + written) * shape.taps());
  }

  // Sixteen of the channels read, as [16, taps, columns].
  void read_strip(const ConvolutionShape& shape, bool forward, const float* weight, int64_t panel, int64_t strip,
                  float* filters) const {
    const int64_t taps = shape.taps();
    const int64_t columns = tiles.columns;
    const float* first = corner(shape, forward, weight, panel, strip);
    if (forward) return transpose(first, shape.inputs * taps, columns, kLineWords * taps, filters, columns);
    for (int64_t i = 0; i < kLineWords; ++i)
      transpose(first + (i * shape.inputs * taps), taps, columns, taps, filters + (i * taps * columns), columns);
  }

  // For a panel of 16 columns.
  void fetch_strip(const ConvolutionShape& shape, bool forward, const float* weight, int64_t panel,
                   int64_t strip) const {
    Lookahead ahead;
    ahead.add(corner(shape, forward, weight, panel, strip), kLineWords, kLineWords * shape.taps(),
              shape.inputs * shape.taps());
    ahead.fetch();
  }

  int64_t parts_;
  int64_t part_;
  Aligned<Word> words_;
};

}  // namespace core
