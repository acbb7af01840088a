// One metric's history in bounded memory.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

// Neighbouring values are averaged, over twice as many each time that the points fill up. It is saved as bytes.
class Curve {
 public:
  struct Point {
    double step;
    double value;
  };

  // Passes over a value that is not finite, and a step that it has: a resume may repeat the saved step's evaluation.
  void add(int64_t step, double value) {
    if (step <= last_step_ || !std::isfinite(value)) return;
    last_step_ = step;
    last_value_ = value;
    if (count_ == kPoints * stride_) halve();
    Point& point = points_[count_ / stride_];
    const auto weight = 1 / static_cast<double>(count_++ % stride_ + 1);
    point = {std::lerp(point.step, static_cast<double>(step), weight), std::lerp(point.value, value, weight)};
  }

  std::vector<Point> points() const { return {points_, points_ + (count_ + stride_ - 1) / stride_}; }
  double last_value() const { return last_value_; }

 private:
  static constexpr int64_t kPoints = 256;

  void halve() {
    for (int64_t i = 0; i < kPoints / 2; ++i) {
      const Point a = points_[2 * i];
      const Point b = points_[2 * i + 1];
      points_[i] = {(a.step + b.step) / 2, a.value / 2 + b.value / 2};
    }
    stride_ *= 2;
  }

  Point points_[kPoints]{};
  int64_t count_ = 0;   // of values
  int64_t stride_ = 1;  // values per point
  int64_t last_step_ = 0;
  double last_value_ = NAN;
};
