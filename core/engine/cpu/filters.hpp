// Reads a convolution's weight in the order in which its panels are packed. Only kernels include this.
#pragma once

#include "core/engine/cpu/convolution.hpp"
#include "core/engine/cpu/int16.hpp"
#include "core/engine/cpu/packing.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {

// The forward pass reads the inputs and writes the outputs, and the backward pass does the opposite. For each panel of
// `columns` channels written, and each word of channels read, this calls visit(panel, word, filters) on some thread.
// `filters` is [channels of the word, taps, columns] in floats.
template <class T, class Visit>
void each_word_of_filters(const Cpu& cpu, const ConvolutionShape& shape, bool forward, const float* weight,
                          int64_t columns, const Visit& visit) {
  const int64_t taps = shape.taps();
  const int64_t strips = (forward ? shape.inputs : shape.outputs) / kLineWords;
  const int64_t panels = (forward ? shape.outputs : shape.inputs) / columns;
  const auto filter = [&](int64_t output, int64_t input) {
    return weight + (((output * shape.inputs) + input) * taps);
  };
  const auto make_room = [&] { return aligned<float>(kLineWords * taps * columns); };
  run_tasks(cpu, panels * strips, make_room, [&](int64_t task, const Aligned<float>& room) {
    const int64_t panel = forward ? task / strips : task % panels;  // so that tasks follow the weight's own order
    const int64_t first = (forward ? task % strips : task / panels) * kLineWords;
    if (forward)
      transpose(filter(panel * columns, first), shape.inputs * taps, columns, kLineWords * taps, room.get(), columns);
    for (int64_t i = 0; i < kLineWords && !forward; ++i)
      transpose(filter(first + i, panel * columns), taps, columns, taps, room.get() + (i * taps * columns), columns);
    for (int64_t i = 0; i < kLineWords; i += kPerWord<T>)
      visit(panel, (first + i) / kPerWord<T>, room.get() + (i * taps * columns));
  });
}

// In place, for `count` panels that start `stride` words apart.
inline void quantize_panels(const Cpu& cpu, Word* panels, int64_t count, int64_t depth, int64_t stride) {
  run_tasks(cpu, count, [&](int64_t i) { quantize_panel(panels + (i * stride), depth, panels + (i * stride)); });
}

}  // namespace core
