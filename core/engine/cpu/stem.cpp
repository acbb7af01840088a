#include "core/engine/cpu/stem.hpp"

#include <vector>

#include "core/engine/cpu/linear.hpp"
#include "core/engine/cpu/packing.hpp"
#include "core/engine/cpu/tasks.hpp"

namespace core {
namespace {

// A patch is [kernel, kernel, inputs], and then zeros up to a multiple of 32.
template <class T>
class Patches {
 public:
  Patches(const Cpu& cpu, const ConvolutionShape& shape, const T* x)
      : shape_(shape),
        line_((shape.width + shape.kernel - 1) * shape.inputs),
        image_((shape.height + shape.kernel - 1) * line_),
        linear_{cpu, shape.images * shape.output_height() * shape.output_width(),
                divide_up(shape.taps() * shape.inputs, 32) * 32, shape.outputs},
        padded_(aligned<T>((shape.images * image_) + kPiece)) {
    const int64_t corner = shape.kernel / 2 * (line_ + shape.inputs);
    const int64_t length = shape.width * shape.inputs;
    run_tasks(cpu, shape.images, [&](int64_t image) {
      T* to = padded_.get() + (image * image_);
      std::memset(to, 0, image_ * sizeof(T));
      for (int64_t y = 0; y < shape.height; ++y)
        std::copy_n(x + (((image * shape.height) + y) * length), length, to + corner + (y * line_));
    });
  }

  const LinearKernel<T>& linear() const { return linear_; }

  RowSource<T> rows() const {
    return {nullptr, [this](int64_t first, int64_t count, T* room) { gather(first, count, room); }};
  }

  // Calls visit(place in the convolution's weight, place in the linear layer's).
  template <class Visit>
  void each_weight(const Visit& visit) const {
    int64_t place = 0;
    for (int64_t output = 0; output < shape_.outputs; ++output) {
      for (int64_t input = 0; input < shape_.inputs; ++input) {
        for (int64_t tap = 0; tap < shape_.taps(); ++tap)
          visit(place++, (output * linear_.inputs) + (tap * shape_.inputs) + input);
      }
    }
  }

 private:
  static constexpr int64_t kPiece = 16;

  // Copies go by whole pieces. What one writes too much is written over by the next.
  void gather(int64_t first, int64_t count, T* patch) const {
    const ConvolutionShape shape = shape_;
    const int64_t width = shape.output_width();
    const int64_t height = shape.output_height();
    const int64_t length = shape.kernel * shape.inputs;
    const int64_t line = line_;
    const int64_t columns = linear_.inputs;

    for (int64_t row = first / width, x = first % width; count > 0; ++row, x = 0) {
      const T* start = padded_.get() + (row / height * image_) + (row % height * shape.stride * line);
      for (; x < width && count > 0; ++x, --count, patch += columns) {
        const T* from = start + (x * shape.stride * shape.inputs);
        for (int64_t y = 0; y < shape.kernel; ++y) {
          for (int64_t i = 0; i < length; i += kPiece)
            std::memcpy(patch + (y * length) + i, from + (y * line) + i, kPiece * sizeof(T));
        }
        std::memset(patch + (shape.kernel * length), 0, 32 * sizeof(T));
      }
    }
  }

  ConvolutionShape shape_;
  int64_t line_;  // these two are sizes in `padded_`
  int64_t image_;
  LinearKernel<T> linear_;
  Aligned<T> padded_;
};

}  // namespace

template <class T>
void StemKernel<T>::forward(const T* x, const float* weight, T* y) const {
  const Patches<T> patches(cpu, shape, x);
  std::vector<float> matrix(shape.outputs * patches.linear().inputs);
  patches.each_weight([&](int64_t own, int64_t linear) { matrix[linear] = weight[own]; });
  patches.linear().forward(patches.rows(), matrix.data(), nullptr, y);
}

template <class T>
void StemKernel<T>::backward_weight(const T* x, const T* dy, float* dweight) const {
  const Patches<T> patches(cpu, shape, x);
  std::vector<float> matrix(shape.outputs * patches.linear().inputs);
  patches.linear().backward_weight(patches.rows(), dy, matrix.data(), nullptr);
  patches.each_weight([&](int64_t own, int64_t linear) { dweight[own] = matrix[linear]; });
}

template struct StemKernel<float>;
template struct StemKernel<Bf16>;

}  // namespace core
