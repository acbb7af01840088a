#include "core/engine/cpu/max_pool.hpp"

#include <array>

#include "core/engine/cpu/tasks.hpp"

namespace core {
namespace {

// Calls visit(first channel, how many) for strips that fit in registers. A whole one's count is a constant.
constexpr int64_t kStrip = 64;

template <class Visit>
void each_strip(int64_t channels, const Visit& visit) {
  int64_t first = 0;
  for (; first + kStrip <= channels; first += kStrip) visit(first, std::integral_constant<int64_t, kStrip>());
  if (first < channels) visit(first, channels - first);
}

// By bits, since `?:` would become a masked store, which is slow on AMD's cores.
int32_t chosen(int32_t mask, int32_t where_set, int32_t elsewhere) { return (where_set & mask) | (elsewhere & ~mask); }

}  // namespace

template <class T>
void MaxPoolKernel<T>::forward(const T* x, T* y, uint8_t* winners) const {
  run_tasks(cpu, images * output_height(), [*this, x, y, winners](int64_t task) {
    const T* image = x + (task / output_height() * height * width * channels);
    const int64_t top = (2 * (task % output_height())) - 1;
    for (int64_t column = 0; column < output_width(); ++column) {
      const int64_t left = (2 * column) - 1;
      each_strip(channels, [&](int64_t first, auto strip) {
        const int64_t count = strip;
        std::array<float, kStrip> best;     // NOLINT(*-member-init)
        std::array<int32_t, kStrip> place;  // NOLINT(*-member-init)
        best.fill(-__builtin_inff());
        place.fill((top < 0 ? 3 : 0) + (left < 0 ? 1 : 0));
        for (int64_t row = std::max<int64_t>(top, 0); row < std::min(top + 3, height); ++row) {
          for (int64_t pixel = std::max<int64_t>(left, 0); pixel < std::min(left + 3, width); ++pixel) {
            const T* values = image + (((row * width) + pixel) * channels) + first;
            const auto here = static_cast<int32_t>((3 * (row - top)) + pixel - left);
#pragma omp simd
            for (int64_t i = 0; i < count; ++i) {
              const float value = widened(values[i]);
              const int32_t wins = value > best[i] || __builtin_isnan(value) ? -1 : 0;
              best[i] =
                  std::bit_cast<float>(chosen(wins, std::bit_cast<int32_t>(value), std::bit_cast<int32_t>(best[i])));
              place[i] = chosen(wins, here, place[i]);
            }
          }
        }
        const int64_t at = (((task * output_width()) + column) * channels) + first;
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) {
          store(y[at + i], best[i]);
          winners[at + i] = static_cast<uint8_t>(place[i]);
        }
      });
    }
  });
}

// A pixel collects from the one, two or four windows that it lies in, so nothing is written twice.
template <class T>
void MaxPoolKernel<T>::backward(const T* dy, const uint8_t* winners, T* dx) const {
  run_tasks(cpu, images * height, [*this, dy, winners, dx](int64_t task) {
    const int64_t image = task / height * output_height() * output_width() * channels;
    const int64_t row = task % height;
    for (int64_t pixel = 0; pixel < width; ++pixel) {
      each_strip(channels, [&](int64_t first, auto strip) {
        const int64_t count = strip;
        std::array<float, kStrip> sums{};
        for (int64_t down = row / 2; down < std::min(((row + 1) / 2) + 1, output_height()); ++down) {
          for (int64_t across = pixel / 2; across < std::min(((pixel + 1) / 2) + 1, output_width()); ++across) {
            const int64_t at = image + (((down * output_width()) + across) * channels) + first;
            const auto here = static_cast<int32_t>((3 * (row - (2 * down) + 1)) + pixel - (2 * across) + 1);
#pragma omp simd
            for (int64_t i = 0; i < count; ++i) {
              const float slope = widened(dy[at + i]);
              sums[i] += winners[at + i] == here ? slope : 0;
            }
          }
        }
        T* result = dx + (((task * width) + pixel) * channels) + first;
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) store(result[i], sums[i]);
      });
    }
  });
}

template struct MaxPoolKernel<float>;
template struct MaxPoolKernel<Bf16>;

}  // namespace core
