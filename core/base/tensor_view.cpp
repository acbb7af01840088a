#include "core/base/tensor_view.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

namespace core {
namespace {

// Extents of 1 may have any stride.
bool same_layout(const TensorView& a, const TensorView& b) {
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

template <class T, class Visit>
void walk(const TensorView& a, const TensorView& b, size_t axis, T* at_a, const T* at_b, const Visit& visit) {
  const int64_t stride_a = a.strides[axis];
  const int64_t stride_b = b.strides[axis];
  for (int64_t i = 0, extent = a.shape[axis]; i < extent; ++i) {
    if (axis + 1 == a.shape.size()) {
      visit(at_a[i * stride_a], at_b[i * stride_b]);
    } else {
      walk(a, b, axis + 1, at_a + (i * stride_a), at_b + (i * stride_b), visit);
    }
  }
}

template <class T, class Visit>
void for_each_pair(const TensorView& a, const TensorView& b, const Visit& visit) {
  auto* at_a = static_cast<T*>(a.data);
  const auto* at_b = static_cast<const T*>(b.data);
  if (!same_layout(a, b)) return walk(a, b, 0, at_a, at_b, visit);
  for (int64_t i = 0, count = a.count(); i < count; ++i) visit(at_a[i], at_b[i]);
}

int64_t float_count(const TensorView& tensor) { return tensor.element == Element::kFloat32 ? tensor.count() : 0; }

}  // namespace

TensorView TensorView::row_major(void* data, Element element, Shape shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return {data, element, std::move(shape), std::move(strides)};
}

int64_t TensorView::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

size_t TensorView::bytes() const {
  if (element == Element::kUInt8) return static_cast<size_t>(count());
  return static_cast<size_t>(count()) * (element == Element::kFloat32 ? sizeof(float) : sizeof(int64_t));
}

bool TensorView::is_row_major() const { return same_layout(*this, row_major(data, element, shape)); }

bool alike(const TensorView& a, const TensorView& b) { return a.element == b.element && a.shape == b.shape; }

void copy(const TensorView& to, const TensorView& from) {
  if (to.count() == 0) return;
  if (same_layout(to, from)) {
    std::memmove(to.data, from.data, to.bytes());
  } else if (to.element == Element::kFloat32) {
    for_each_pair<float>(to, from, [](float& target, float source) { target = source; });
  } else {
    for_each_pair<int64_t>(to, from, [](int64_t& target, int64_t source) { target = source; });
  }
}

void lerp(const TensorView& to, const TensorView& towards, double weight) {
  if (weight == 1 || to.element != Element::kFloat32) return copy(to, towards);
  const auto share = static_cast<float>(weight);
  for_each_pair<float>(to, towards, [share](float& target, float source) { target += share * (source - target); });
}

bool is_finite(const TensorView& tensor) {
  // On the bits, and without an early exit, so that the compiler vectorises it.
  constexpr int32_t kExponent = 0x7f800000;
  const float* values = tensor.floats();
  int32_t any = 0;
  for (int64_t i = 0, count = float_count(tensor); i < count; ++i) {
    any |= static_cast<int32_t>((std::bit_cast<int32_t>(values[i]) & kExponent) == kExponent);
  }
  return any == 0;
}

double sum_of_squares(const TensorView& tensor) {
  constexpr int64_t kLanes = 8;
  std::array<double, kLanes> sums{};
  const float* values = tensor.floats();
  const int64_t count = float_count(tensor);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += double{values[i + lane]} * values[i + lane];
  }
  for (; i < count; ++i) sums[0] += double{values[i]} * values[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void scale(const TensorView& tensor, double factor) {
  const auto by = static_cast<float>(factor);
  std::for_each_n(tensor.floats(), float_count(tensor), [by](float& value) { value *= by; });
}

}  // namespace core
