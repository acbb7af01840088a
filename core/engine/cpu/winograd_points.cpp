#include "core/engine/cpu/winograd_points.hpp"

#include <stdexcept>

#ifdef __x86_64__
#include "core/engine/cpu/vectors.hpp"

namespace core {
namespace {

// Each is a turn along one side, from `kFrom` values to `kTo`. With d a window, g a filter and m the products of their
// points, a cell is ToCell(m). The weight's gradient goes through the transposes of ToCell and FromFilter.
struct FromWindow {
  static constexpr int kFrom = 4, kTo = 4;
  static void turn(const auto* d, auto* to) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
  }
};

struct FromFilter {
  static constexpr int kFrom = 3, kTo = 4;
  static void turn(const auto* g, auto* to) {
    to[0] = g[0];
    to[1] = (g[0] + g[2] + g[1]) * 0.5F;
    to[2] = (g[0] + g[2] - g[1]) * 0.5F;
    to[3] = g[2];
  }
};

struct ToCell {
  static constexpr int kFrom = 4, kTo = 2;
  static void turn(const auto* m, auto* to) {
    to[0] = m[0] + m[1] + m[2];
    to[1] = m[1] - m[2] + m[3];
  }
};

struct FromCell {
  static constexpr int kFrom = 2, kTo = 4;
  static void turn(const auto* y, auto* to) {
    to[0] = y[0];
    to[1] = y[0] + y[1];
    to[2] = y[0] - y[1];
    to[3] = y[1];
  }
};

struct ToFilter {
  static constexpr int kFrom = 4, kTo = 3;
  static void turn(const auto* m, auto* to) {
    to[0] = m[0] + ((m[1] + m[2]) * 0.5F);
    to[1] = (m[1] - m[2]) * 0.5F;
    to[2] = m[3] + ((m[1] + m[2]) * 0.5F);
  }
};

// NOLINTBEGIN(*-avoid-c-arrays): std::array drops a vector's attributes

// Transforms a square along both sides. source(i) is the address of its ith vector, row by row, as `to` is.
template <class Set, class Turn, class Source>
void turn_square(const Source& source, typename Set::Vector* to) {
  typename Set::Vector columns[Turn::kTo][Turn::kFrom];
#pragma GCC unroll 4
  for (int column = 0; column < Turn::kFrom; ++column) {
    typename Set::Vector read[Turn::kFrom];
    typename Set::Vector turned[Turn::kTo];
#pragma GCC unroll 4
    for (int row = 0; row < Turn::kFrom; ++row) Set::load(read[row], source((row * Turn::kFrom) + column));
    Turn::turn(read, turned);
#pragma GCC unroll 4
    for (int row = 0; row < Turn::kTo; ++row) columns[row][column] = turned[row];
  }
#pragma GCC unroll 4
  for (int row = 0; row < Turn::kTo; ++row) Turn::turn(columns[row], to + (row * Turn::kTo));
}

// source(i) and target(i) are where the ith values' channels start.
template <class Set, class Turn, class Source, class Target>
void turn_channels(int64_t channels, const Source& source, const Target& target) {
  for (int64_t channel = 0; channel < channels; channel += kLanes<Set>) {
    typename Set::Vector results[Turn::kTo * Turn::kTo];
    turn_square<Set, Turn>([&](int i) { return source(i) + channel; }, results);
#pragma GCC unroll 16
    for (int i = 0; i < Turn::kTo * Turn::kTo; ++i) Set::store(target(i) + channel, results[i]);
  }
}

template <class Set, class Turn, class From>
void turn_and_pack(const Squares<From, Turn::kFrom>& squares, int64_t channels, PackedPoints to) {
  constexpr int kHalves = kPerWord<typename Set::Element>;
  for (int64_t first = 0; first < channels; first += to.block, to.words += to.blocks) {
    for (int64_t channel = 0; channel < to.block; channel += kLanes<Set>) {
      typename Set::Vector points[kHalves][kPoints];
#pragma GCC unroll 2
      for (int half = 0; half < kHalves; ++half)
        turn_square<Set, Turn>([&](int i) { return squares[half][i] + first + channel; }, points[half]);
#pragma GCC unroll 16
      for (int i = 0; i < kPoints; ++i)
        Set::store_words(to.words + (i * to.point) + channel, points[0][i], points[kHalves - 1][i]);
    }
  }
}

// NOLINTEND(*-avoid-c-arrays)

template <class Set, class T>
void from_window(const std::array<const T*, 16>& pixels, int64_t channels, T* points, int64_t point) {
  turn_channels<Set, FromWindow>(
      channels, [&](int i) { return pixels[i]; }, [&](int i) { return points + (i * point); });
}

template <class Set, class T>
void to_cell(const float* points, int64_t point, int64_t channels, const std::array<T*, 4>& pixels) {
  turn_channels<Set, ToCell>(channels, [&](int i) { return points + (i * point); }, [&](int i) { return pixels[i]; });
}

template <class Set>
void to_filter(const float* points, int64_t point, int64_t channels, float* taps) {
  turn_channels<Set, ToFilter>(
      channels, [&](int i) { return points + (i * point); }, [&](int i) { return taps + (i * channels); });
}

template <class Set, class T = typename Set::Element>
WinogradTransforms<T> with() {
  return {Set::template run<from_window<Set, T>>,
          Set::template run<to_cell<Set, T>>,
          Set::template run<turn_and_pack<Set, FromFilter, float>>,
          Set::template run<turn_and_pack<Set, FromWindow, T>>,
          Set::template run<turn_and_pack<Set, FromCell, T>>,
          Set::template run<to_filter<Set>>};
}

}  // namespace

template <class T>
WinogradTransforms<T> transforms_for(Isa isa) {
  if constexpr (std::is_same_v<T, float>) {
    if (isa == Isa::kAvx2) return with<Avx2>();
  }
  return with<Widest<T>>();
}

#else

namespace core {

template <class T>
WinogradTransforms<T> transforms_for(Isa /*isa*/) {
  throw std::logic_error("only x86-64 has tiles");
}

#endif

template WinogradTransforms<float> transforms_for<float>(Isa);
template WinogradTransforms<Bf16> transforms_for<Bf16>(Isa);

}  // namespace core
