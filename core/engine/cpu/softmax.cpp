#include "core/engine/cpu/softmax.hpp"

#include <cmath>
#include <numbers>

#include "core/engine/cpu/rows.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {

void SoftmaxKernel::softmax(float* scores, const float* shifts) const {
  run_tasks(cpu, rows, [=, *this](int64_t row) {
    float* x = scores + (row * width);
    const float most = largest_of(width, [=, *this](int64_t i) { return x[i] = (scale * x[i]) + shifts[i]; });
    const float share =
        1 / sum_of(width, [=](int64_t i) { return x[i] = power_of_two((x[i] - most) * std::numbers::log2e_v<float>); });
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) x[i] *= share;
  });
}

void SoftmaxKernel::cross_entropy(float* scores, const float* targets, const float* weights, float* losses) const {
  run_tasks(cpu, rows, [=, *this](int64_t row) {
    float* x = scores + (row * width);
    const float* p = targets + (row * width);
    const float most = largest_of(width, [=](int64_t i) { return x[i]; });
    const float mass = sum_of(width, [=](int64_t i) { return p[i]; });
    const float expected = scale * sum_of(width, [=](int64_t i) { return p[i] * (x[i] - most); });
    const float steepness = scale * std::numbers::log2e_v<float>;
    const float total = sum_of(width, [=](int64_t i) { return x[i] = power_of_two((x[i] - most) * steepness); });
    losses[row] = (mass * std::log(total)) - expected;
    const float factor = weights[row] * scale;
    const float share = mass / total;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) x[i] = factor * ((share * x[i]) - p[i]);
  });
}

}  // namespace core
