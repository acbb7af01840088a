#include "core/engine/kernels/linear.hpp"

#include <vector>

#include "core/engine/kernels/products.hpp"

namespace core {
namespace {

constexpr int64_t kTasksPerThread = 8;    // where the rows alone give fewer, the panels are split too
constexpr int64_t kDepth = 256;           // rows that are summed into the weight's gradient at once


// c = a * panels + bias. `rows_of(first, count, room)` gives a's rows as a matrix.
template <class T, class Rows>
void multiply(const Cpu& cpu, const Rows& rows_of, int64_t room_columns, const Panels<T>& panels, const float* bias,
              const Matrix<T>& c) {
  const int64_t blocks = divide_up(c.rows, Panels<T>::kBlockRows);
  const int64_t groups = std::min(panels.count(), divide_up(kTasksPerThread * cpu.threads, blocks));
  const auto make_room = [&] { return aligned<T>((Panels<T>::kBlockRows + 1) * room_columns); };
  run_tasks(cpu, blocks * groups, make_room, [&](int64_t task, const Aligned<T>& room) {
    const auto [first, count] = portion_of(task % blocks, blocks, c.rows);
    const Matrix<const T> a = rows_of(first, count, room.get());
    const Portion group = portion_of(task / blocks, groups, panels.count());
    for (int64_t panel = group.first; panel < group.end(); ++panel)
      panels.multiply(panel, a, c.some_rows(first, count), bias);
  });
}

template <class T>
void add_rows(const Matrix<const T>& matrix, float* sums) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const T* values = matrix.row(row);
#pragma omp simd
    for (int64_t i = 0; i < matrix.columns; ++i) sums[i] += widened(values[i]);
  }
}

}  // namespace

template <class T>
void LinearKernel<T>::forward(const RowSource<T>& x, const float* weight, const float* bias, T* y) const {
  Panels<T> panels(cpu.isa, inputs, outputs);
  run_tasks(cpu, panels.count(), [&](int64_t panel) { panels.fill_transposed(panel, dense(weight, outputs, inputs)); });
  const auto rows_of = [&](int64_t first, int64_t count, T* room) { return dense(x(first, count, room), count, inputs); };
  multiply(cpu, rows_of, inputs, panels, bias, dense(y, rows, outputs));
}

template <class T>
void LinearKernel<T>::backward_input(const T* dy, const float* weight, T* dx) const {
  Panels<T> panels(cpu.isa, outputs, inputs);
  run_tasks(cpu, panels.count(), [&](int64_t panel) { panels.fill(panel, dense(weight, outputs, inputs)); });
  const auto rows_of = [&](int64_t first, int64_t count, T* /*room*/) {
    return dense(dy, rows, outputs).some_rows(first, count);
  };
  multiply(cpu, rows_of, 0, panels, nullptr, dense(dx, rows, inputs));
}

// A task sums a slice of the outputs over a share of the rows. The first share writes the result itself.
template <class T>
void LinearKernel<T>::backward_weight(const RowSource<T>& x, const T* dy, float* dweight, float* dbias) const {
  const int64_t blocks = divide_up(rows, kDepth);
  const SplitSum split(cpu, outputs * inputs, outputs / 32, blocks);
  const int64_t slices = split.slices;
  const int64_t shares = split.shares;
  const Aligned<float> further = aligned<float>((shares - 1) * outputs * inputs);
  std::vector<float> biases(shares * outputs);
  const auto make_room = [&] {
    return std::pair(TransposedProduct<T>(cpu.isa, kDepth, inputs), aligned<T>((kDepth + 1) * inputs));
  };
  run_tasks(cpu, slices * shares, make_room, [&](int64_t task, auto& room) {
    const int64_t share = task / slices;
    const Portion slice = portion_of(task % slices, slices, outputs / 32) * 32;
    float* whole = share == 0 ? dweight : further.get() + ((share - 1) * outputs * inputs);
    const Portion own = portion_of(share, shares, blocks);
    for (int64_t block = own.first; block < own.end(); ++block) {
      const auto [first, count] = portion_of(block, blocks, rows);
      const auto slopes = dense(dy, rows, outputs).some_rows(first, count).some_columns(slice.first, slice.count);
      if (dbias != nullptr) add_rows(slopes, &biases[(share * outputs) + slice.first]);
      room.first.compute(slopes, dense(x(first, count, room.second.get()), count, inputs),
                         dense(whole + (slice.first * inputs), slice.count, inputs), block > own.first);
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

}  // namespace core
