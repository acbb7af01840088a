// Images as the cells and windows that Winograd's transforms take. Only kernels include this.
#pragma once

#include "core/engine/cpu/convolution.hpp"
#include "core/engine/cpu/tasks.hpp"
#include "core/engine/cpu/winograd_points.hpp"

namespace core {

constexpr int64_t kTaps = 9;

// Images as cells, which are numbered row by row and image by image. T is const for images that are read.
template <class T>
class Cells {
 public:
  Cells(const ConvolutionShape& shape, T* images, int64_t channels)
      : shape_(shape),
        images_(images),
        channels_(channels),
        across_(divide_up(shape.width, 2)),
        down_(divide_up(shape.height, 2)) {}

  int64_t count() const { return shape_.images * down_ * across_; }
  int64_t channels() const { return channels_; }

  // The pixels of a cell, with a side of 2, or of the window around it, with 4. Those that are missing are `outside`.
  template <int kSide>
  std::array<T*, size_t{kSide} * kSide> square(int64_t cell, T* outside, int64_t channel = 0) const {
    const int64_t image = cell / (down_ * across_);
    const int64_t top = (cell / across_ % down_ * 2) + 1 - (kSide / 2);
    const int64_t left = (cell % across_ * 2) + 1 - (kSide / 2);
    std::array<T*, size_t{kSide} * kSide> pixels;  // NOLINT(*-member-init)
#pragma GCC unroll 16
    for (int i = 0; i < kSide * kSide; ++i) {
      const int64_t y = top + (i / kSide);
      const int64_t x = left + (i % kSide);
      const bool is_inside = image < shape_.images && y >= 0 && y < shape_.height && x >= 0 && x < shape_.width;
      pixels[i] =
          is_inside ? images_ + (((((image * shape_.height) + y) * shape_.width) + x) * channels_) + channel : outside;
    }
    return pixels;
  }

  // The rows of pixels in which some cells lie, and the row below.
  void want(const Portion& cells, Lookahead& ahead) const {
    const int64_t rows = shape_.images * shape_.height;
    const auto top = [&](int64_t cell) {
      return (cell / (down_ * across_) * shape_.height) + (cell / across_ % down_ * 2);
    };
    const int64_t first = std::min(rows, top(cells.first));
    const int64_t length = shape_.width * channels_;
    ahead.add(images_ + (first * length), std::min(rows, top(cells.end() - 1) + 3) - first, length, length);
  }

 private:
  ConvolutionShape shape_;
  T* images_;
  int64_t channels_;
  int64_t across_;
  int64_t down_;
};

}  // namespace core
