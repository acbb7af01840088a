#include "core/engine/cpu/tokens.hpp"

#include <cmath>

#include "core/engine/cpu/rows.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {
namespace {

constexpr int64_t kBlockRows = 32;
constexpr int64_t kStretch = 4096;  // elements in a task

struct RowMoments {
  std::array<float, kBlockRows> mean;
  std::array<float, kBlockRows> scale;  // 1 / deviation
};

// All means are taken before any variance, so that no row waits for its own sum.
RowMoments row_moments(const float* x, int64_t rows, int64_t width, double epsilon) {
  RowMoments moments{};
  const auto count = static_cast<float>(width);
  for (int64_t row = 0; row < rows; ++row)
    moments.mean[row] = sum_of(width, [values = x + (row * width)](int64_t i) { return values[i]; }) / count;
  for (int64_t row = 0; row < rows; ++row) {
    const float squares = sum_of(width, [values = x + (row * width), mean = moments.mean[row]](int64_t i) {
      return (values[i] - mean) * (values[i] - mean);
    });
    moments.scale[row] = 1 / std::sqrt((squares / count) + static_cast<float>(epsilon));
  }
  return moments;
}

// Calls visit(element, its stretch) for each of `count` elements.
template <class Visit>
void each_element(const Cpu& cpu, int64_t count, int64_t stretch, const Visit& visit) {
  run_tasks(cpu, divide_up(count, stretch), [&](int64_t task) {
    const Visit local = visit;
    const int64_t end = std::min(count, (task + 1) * stretch);
#pragma omp simd
    for (int64_t i = task * stretch; i < end; ++i) local(i, task);
  });
}

struct Normal {
  float integral;
  float density;
};

// The tail is formula 26.2.17 of Abramowitz and Stegun's Handbook of Mathematical Functions.
Normal normal_at(float x) {
  const float density = power_of_two((x * x * -0.72134752F) - 1.32574806F);  // both constants are logarithms to base 2
  const float t = 1 / (1 + (0.2316419F * std::abs(x)));
  float series = 1.330274429F;
  for (const float coefficient : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    series = (series * t) + coefficient;
  const float tail = series * t * density;
  return {x < 0 ? tail : 1 - tail, density};
}

// Squares that overflow are taken again, of values that are scaled by a power of two.
double length_of(const float* x, int64_t width) {
  const auto squares = [=](float scale) {
    return sum_of(width, [=](int64_t i) { return (x[i] * scale) * (x[i] * scale); });
  };
  const float plain = squares(1);
  return std::isinf(plain) ? std::sqrt(double{squares(0x1p-80F)}) * 0x1p80 : std::sqrt(double{plain});
}

}  // namespace

template <class T>
void LayerNormKernel<T>::forward(const float* x, const float* weight, const float* bias, T* y) const {
  run_tasks(cpu, divide_up(rows, kBlockRows), [=, *this](int64_t block) {
    const int64_t count = std::min(kBlockRows, rows - (block * kBlockRows));
    const RowMoments moments = row_moments(x + (block * kBlockRows * width), count, width, epsilon);
    for (int64_t row = 0; row < count; ++row) {
      const int64_t at = ((block * kBlockRows) + row) * width;
      const float mean = moments.mean[row];
      const float scale = moments.scale[row];
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) store(y[at + i], ((x[at + i] - mean) * scale * weight[i]) + bias[i]);
    }
  });
}

template <class T>
void LayerNormKernel<T>::backward(const float* x, const float* weight, const T* dy, float* dx, float* dweight,
                                  float* dbias) const {
  const int64_t blocks = divide_up(rows, kBlockRows);
  std::vector<float> partial(blocks * 2 * width);  // each block's dweight, and then its dbias
  run_tasks(cpu, blocks, [=, *this, all = partial.data()](int64_t block) {
    const int64_t count = std::min(kBlockRows, rows - (block * kBlockRows));
    const RowMoments moments = row_moments(x + (block * kBlockRows * width), count, width, epsilon);
    float* weights = all + (block * 2 * width);
    float* biases = weights + width;
    for (int64_t row = 0; row < count; ++row) {
      const int64_t at = ((block * kBlockRows) + row) * width;
      const float scale = moments.scale[row];
      const auto unit = [values = x + at, mean = moments.mean[row], scale](int64_t i) {
        return (values[i] - mean) * scale;
      };
      const auto slope = [slopes = dy + at, weight](int64_t i) { return widened(slopes[i]) * weight[i]; };
      const float shift = sum_of(width, slope) / static_cast<float>(width);
      const float tilt = sum_of(width, [=](int64_t i) { return slope(i) * unit(i); }) / static_cast<float>(width);
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        weights[i] += widened(dy[at + i]) * unit(i);
        biases[i] += widened(dy[at + i]);
        dx[at + i] = (slope(i) - shift - (unit(i) * tilt)) * scale;
      }
    }
  });
  std::vector<double> sums(2 * width);
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t i = 0; i < 2 * width; ++i) sums[i] += partial[(block * 2 * width) + i];
  }
  for (int64_t i = 0; i < 2 * width; ++i) (i < width ? dweight[i] : dbias[i - width]) = static_cast<float>(sums[i]);
}

template <class T>
void BranchKernel<T>::forward(const float* x, const T* change, const float* gates, float* y) const {
  each_element(cpu, rows * width, width,
               [=](int64_t i, int64_t row) { y[i] = x[i] + (gates[row] * widened(change[i])); });
}

template <class T>
void BranchKernel<T>::backward(const float* dy, const float* gates, T* dchange) const {
  each_element(cpu, rows * width, width, [=](int64_t i, int64_t row) { store(dchange[i], gates[row] * dy[i]); });
}

template <class T>
void ScaledBranchKernel<T>::forward(const float* x, const T* change, const float* gates, const float* scales,
                                    float* y) const {
  run_tasks(cpu, images, [=, *this](int64_t image) {
    const float gate = gates[image];
    for (int64_t at = image * tokens * width; at < (image + 1) * tokens * width; at += width) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) y[at + i] = x[at + i] + (gate * scales[i] * widened(change[at + i]));
    }
  });
}

template <class T>
void ScaledBranchKernel<T>::backward(const float* dy, const T* change, const float* gates, const float* scales,
                                     T* dchange, float* dscales) const {
  std::vector<float> partial(images * width);
  run_tasks(cpu, images, [=, *this, all = partial.data()](int64_t image) {
    const float gate = gates[image];
    float* sums = all + (image * width);
    for (int64_t at = image * tokens * width; at < (image + 1) * tokens * width; at += width) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        sums[i] += gate * dy[at + i] * widened(change[at + i]);
        store(dchange[at + i], gate * scales[i] * dy[at + i]);
      }
    }
  });
  std::fill_n(dscales, width, 0.0F);
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t i = 0; i < width; ++i) dscales[i] += partial[(image * width) + i];
  }
}

template <class T>
void GeluKernel<T>::forward(const T* x, T* y) const {
  each_element(cpu, count, kStretch, [=](int64_t i, int64_t /*stretch*/) {
    const float value = widened(x[i]);
    store(y[i], value * normal_at(value).integral);
  });
}

template <class T>
void GeluKernel<T>::backward(const T* x, const T* dy, T* dx) const {
  each_element(cpu, count, kStretch, [=](int64_t i, int64_t /*stretch*/) {
    const float value = widened(x[i]);
    const auto [integral, density] = normal_at(value);
    store(dx[i], widened(dy[i]) * (integral + (value * density)));
  });
}

void UnitRowsKernel::forward(const float* x, float* y) const {
  run_tasks(cpu, rows, [=, *this](int64_t row) {
    const int64_t at = row * width;
    const auto scale = static_cast<float>(1 / std::max(length_of(x + at, width), kLeastLength));
#pragma omp simd
    for (int64_t i = at; i < at + width; ++i) y[i] = x[i] * scale;
  });
}

void UnitRowsKernel::backward(const float* x, const float* dy, float* dx) const {
  run_tasks(cpu, rows, [=, *this](int64_t row) {
    const int64_t at = row * width;
    const double length = length_of(x + at, width);
    const auto scale = static_cast<float>(1 / std::max(length, kLeastLength));
    const float along =
        length < kLeastLength ? 0 : sum_of(width, [=](int64_t i) { return x[at + i] * scale * dy[at + i]; });
#pragma omp simd
    for (int64_t i = at; i < at + width; ++i) dx[i] = (dy[i] - (x[i] * scale * along)) * scale;
  });
}

template struct LayerNormKernel<float>;
template struct LayerNormKernel<Bf16>;
template struct BranchKernel<float>;
template struct BranchKernel<Bf16>;
template struct ScaledBranchKernel<float>;
template struct ScaledBranchKernel<Bf16>;
template struct GeluKernel<float>;
template struct GeluKernel<Bf16>;

}  // namespace core
