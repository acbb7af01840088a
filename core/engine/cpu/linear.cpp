#include "core/engine/cpu/linear.hpp"

#include <vector>

#include "core/engine/cpu/products.hpp"

namespace core {
namespace {

constexpr int64_t kTasksPerThread = 8;  // where the rows alone give fewer, the panels are split too
constexpr int64_t kDepth = 128;         // rows that are summed into the weight's gradient at once

template <class T>
Aligned<T> room_for(const RowSource<T>& source, int64_t rows, int64_t columns) {
  return aligned<T>(source.stored != nullptr ? 0 : (rows + 1) * columns);
}

template <class T>
Matrix<const T> rows_of(const RowSource<T>& source, const Portion& rows, int64_t columns, const Aligned<T>& room) {
  if (source.stored != nullptr) return dense(source.stored + (rows.first * columns), rows.count, columns);
  source.make(rows.first, rows.count, room.get());
  return dense<const T>(room.get(), rows.count, columns);
}

// c = a * panels + bias, where a has `depth` columns.
template <class T, class To>
void multiply(const Cpu& cpu, const RowSource<T>& a, int64_t depth, const Panels<T>& panels, const float* bias,
              const Matrix<To>& c) {
  const int64_t blocks = divide_up(c.rows, Panels<T>::kBlockRows);
  const int64_t groups = std::min(panels.count(), divide_up(kTasksPerThread * cpu.threads, blocks));
  const auto make_room = [&] { return room_for(a, Panels<T>::kBlockRows, depth); };
  run_portions(cpu, blocks * groups, make_room, [&](const Portion& own, const Aligned<T>& room) {
    for (int64_t unit = own.first; unit < own.end(); ++unit) {
      const Portion rows = portion_of(unit % blocks, blocks, c.rows);
      const Portion group = portion_of(unit / blocks, groups, panels.count());
      const Matrix<const T> block = rows_of(a, rows, depth, room);
      Lookahead ahead(group.count * divide_up(rows.count, kTileRows));
      if (a.stored != nullptr) dense(a.stored, c.rows, depth).some_rows(rows.end(), rows.count).want(ahead);
      panels.multiply(group, block, c.some_rows(rows.first, rows.count), bias, ahead);
    }
  });
}

}  // namespace

template <class T>
template <class To>
void LinearKernel<T>::forward(const RowSource<T>& x, const float* weight, const float* bias, To* y) const {
  Panels<T> panels(cpu, inputs, outputs);
  run_tasks(cpu, panels.count(), [&](int64_t panel) { panels.fill_transposed(panel, dense(weight, outputs, inputs)); });
  multiply(cpu, x, inputs, panels, bias, dense(y, rows, outputs));
}

template <class T>
void LinearKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  Panels<T> panels(cpu, outputs, inputs);
  run_tasks(cpu, panels.count(), [&](int64_t panel) { panels.fill(panel, dense(weight, outputs, inputs)); });
  multiply(cpu, {dy}, outputs, panels, nullptr, dense(dx, rows, inputs));
}

// A task sums a slice of the weight, cut across its longer side, over a share of the rows. The first share writes the
// result itself.
template <class T>
void LinearKernel<T>::backward_weight(const RowSource<T>& x, const T* dy, float* dweight, float* dbias) const {
  const bool cuts_inputs = inputs > outputs && inputs % kMostTileColumns == 0;
  const int64_t grain = cuts_inputs ? kMostTileColumns : 32;
  const int64_t grains = (cuts_inputs ? inputs : outputs) / grain;
  // Each slice packs its operands anew. That costs more in int16, where slices are larger for it.
  const bool is_int16 = multiplier<T>(cpu, inputs).is_int16;
  const int64_t depth = is_int16 ? 2 * kDepth : kDepth;
  const int64_t blocks = divide_up(rows, depth);
  const SplitSum split(cpu, outputs * inputs / (is_int16 ? 4 : 1), grains, blocks);
  const int64_t shares = split.shares;
  const Aligned<float> further = aligned<float>((shares - 1) * outputs * inputs);
  std::vector<float> biases(shares * outputs);
  const auto make_room = [&] {
    return std::pair(TransposedProduct<T>(cpu, depth, inputs), room_for(x, depth, inputs));
  };
  run_tasks(cpu, split.slices * shares, make_room, [&](int64_t task, auto& room) {
    const int64_t share = task / split.slices;
    const Portion slice = portion_of(task % split.slices, split.slices, grains) * grain;
    const Portion in = cuts_inputs ? slice : Portion{0, inputs};
    const Portion out = cuts_inputs ? Portion{0, outputs} : slice;
    float* whole = share == 0 ? dweight : further.get() + ((share - 1) * outputs * inputs);
    const Matrix<float> sums =
        dense(whole, outputs, inputs).some_rows(out.first, out.count).some_columns(in.first, in.count);
    const Matrix<const T> slopes = dense(dy, rows, outputs).some_columns(out.first, out.count);
    const Portion own = portion_of(share, shares, blocks);
    for (int64_t block = own.first; block < own.end(); ++block) {
      const Portion part = portion_of(block, blocks, rows);
      Lookahead ahead(room.first.tiles_for(sums));
      slopes.some_rows(part.end(), depth).want(ahead);
      if (x.stored != nullptr)
        dense(x.stored, rows, inputs).some_rows(part.end(), depth).some_columns(in.first, in.count).want(ahead);
      const Matrix<const T> left = slopes.some_rows(part.first, part.count);
      if (dbias != nullptr && in.first == 0) add_rows(left, &biases[(share * outputs) + out.first]);
      room.first.compute(left, rows_of(x, part, inputs, room.second).some_columns(in.first, in.count), sums,
                         block > own.first, ahead);
    }
  });
  run_tasks(cpu, shares > 1 ? outputs / 32 : 0, [&](int64_t part) {
    const auto all = dense<const float>(further.get(), shares - 1, outputs * inputs);
    add_rows(all.some_columns(part * 32 * inputs, 32 * inputs), dweight + (part * 32 * inputs));
  });
  if (dbias == nullptr) return;
  std::fill_n(dbias, outputs, 0.0F);
  add_rows(dense<const float>(biases.data(), shares, outputs), dbias);
}

template struct LinearKernel<float>;
template struct LinearKernel<Bf16>;
template void LinearKernel<float>::forward(const RowSource<float>&, const float*, const float*, float*) const;
template void LinearKernel<Bf16>::forward(const RowSource<Bf16>&, const float*, const float*, float*) const;
template void LinearKernel<Bf16>::forward(const RowSource<Bf16>&, const float*, const float*, Bf16*) const;

}  // namespace core
