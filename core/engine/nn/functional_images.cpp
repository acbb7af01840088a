// The operations on channels-last images, and BatchNorm.
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/max_pool2d.h>

#include "core/engine/base/precision.hpp"
#include "core/engine/cpu/max_pool.hpp"
#include "core/engine/cpu/stem.hpp"
#include "core/engine/cpu/winograd.hpp"
#include "core/engine/nn/kernel_bridge.hpp"

namespace core {
namespace {

constexpr int64_t kLargestOneDnnBlock = 16;  // of channels
constexpr int64_t kLongestUnfolded = 160;    // of windows; 7x7 on three channels has 147

Tensor room_for_images(const Shape& shape, at::ScalarType type) {
  return at::empty(shape, type, at::MemoryFormat::ChannelsLast);
}

template <class T>
BatchNormKernel<T> batch_norm_kernel(const Tensor& x) {
  return {this_cpu(), x.numel() / x.size(1), x.size(1)};
}

Normalization normalization(const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                            const Pooling& pool) {
  return {moments, {elements(weight), moments.mean.size()}, {elements(bias), moments.mean.size()}, relu, pool};
}

// The weight is cast again for the backward pass. Autograd would keep the cast, which is whole even under sharding.
class LibTorchConvolution {
 public:
  // Over a single pixel any stride means the same, and oneDNN's bf16 weight gradient is garbage for all but 1.
  LibTorchConvolution(const Tensor& x, const Tensor& weight, int64_t stride)
      : x_(x),
        weight_(weight.detach()),
        strides_{x.size(2) == 1 ? 1 : stride, x.size(3) == 1 ? 1 : stride},
        padding_(2, weight.size(2) / 2) {}

  Tensor forward() const { return at::conv2d(x_, cast(), {}, strides_, padding_); }

  Tensors backward(const Tensor& gradient, bool to_images, bool to_weight) const {
    const auto [dx, dweight, dbias] =
        at::convolution_backward(gradient, x_, cast(), std::nullopt, strides_, padding_, {1, 1},
                                 /*transposed=*/false, {0, 0}, 1, {to_images, to_weight, false});
    return {dx, dweight};
  }

 private:
  Tensor cast() const { return weight_.to(x_.scalar_type(), false, false, at::MemoryFormat::ChannelsLast); }

  Tensor x_;
  Tensor weight_;
  Shape strides_;
  Shape padding_;
};

// Which kernel runs may not depend on what needs a gradient, since a pass that is made twice must give the same bits.
template <template <class> class Kernel, class T>
Tensor convolve_by(const Kernel<T>& kernel, const Tensor& images, const Tensor& weight) {
  const ConvolutionShape& shape = kernel.shape;
  const Tensor x = for_kernel(images);
  const Tensor y =
      room_for_images({shape.images, shape.outputs, shape.output_height(), shape.output_width()}, x.scalar_type());
  kernel.forward(elements<T>(x), elements(weight), elements<T>(y));
  return with_derivative(y, {images, weight},
                         [=, to_images = images.requires_grad()](const Tensor& gradient) -> Tensors {
                           const Tensor dy = for_kernel(gradient);
                           Tensor dx;
                           const Tensor dweight = room_for(weight, weight.requires_grad());
                           if (dweight.defined())
                             kernel.backward_weight(elements<T>(x), elements<T>(dy), elements(dweight));
                           if (!to_images) return {dx, dweight};
                           if constexpr (std::is_same_v<Kernel<T>, StemKernel<T>>) {
                             dx = LibTorchConvolution(x, weight, kernel.shape.stride).backward(dy, true, false).front();
                           } else {
                             dx = room_for(x);
                             kernel.backward_input(elements<T>(dy), elements(weight), elements<T>(dx));
                           }
                           return {dx, dweight};
                         });
}

Tensor convolve_by_libtorch(const Tensor& images, const Tensor& weight, int64_t stride) {
  // When oneDNN skips pixels for a 1x1 weight's gradient, it takes each to have a whole block of channels, and with
  // fewer it writes past its buffer. So the pixels are skipped here.
  if (images.is_cpu() && weight.size(2) == 1 && stride > 1 && images.size(1) < kLargestOneDnnBlock) {
    const Tensor kept = images.slice(2, 0, std::nullopt, stride).slice(3, 0, std::nullopt, stride);
    return convolve_by_libtorch(kept.contiguous(at::MemoryFormat::ChannelsLast), weight, 1);
  }
  const LibTorchConvolution convolution(images.detach(), weight, stride);
  return with_derivative(convolution.forward(), {images, weight},
                         [=, to_images = images.requires_grad()](const Tensor& gradient) {
                           return convolution.backward(gradient, to_images, weight.requires_grad());
                         });
}

// cuDNN is slow on short windows, such as those of a first layer. They are unfolded again for the weight's gradient,
// since they are many times the size of the images.
Tensor convolve_unfolded(const Tensor& images, const Tensor& weight, int64_t stride) {
  const auto windows = [x = images.detach(), kernel = weight.size(2), stride] {
    return gpu::unfold(x, kernel, stride, kernel / 2);
  };
  const Tensor matrix = gpu::unfolded_weight(weight.detach().to(images.scalar_type()));
  const LibTorchConvolution convolution(images.detach(), weight, stride);
  return with_derivative(
      windows().matmul(matrix.t()).permute({0, 3, 1, 2}), {images, weight},
      [=, to_images = images.requires_grad(), to_weight = weight.requires_grad(),
       shape = weight.sizes().vec()](const Tensor& gradient) -> Tensors {
        const Tensor dx = to_images ? convolution.backward(gradient, true, false).front() : Tensor();
        if (!to_weight) return {dx, Tensor()};
        const Tensor rows = gradient.permute({0, 2, 3, 1}).flatten(0, 2).t().mm(windows().flatten(0, 2));
        const Tensor filters =
            rows.narrow(1, 0, shape[1] * shape[2] * shape[3]).unflatten(1, {shape[2], shape[3], shape[1]});
        return {dx, filters.permute({0, 3, 1, 2})};
      });
}

}  // namespace

Cpu this_cpu() {
  static const Isa isa = [] {
    const std::string capability = at::get_cpu_capability();
    if (capability != "AVX512") return capability == "AVX2" ? Isa::kAvx2 : Isa::kPlain;
    // Only oneDNN has kernels for AMX, so bf16 is left to it there.
    return has_fast_bf16() && !has_amx() ? Isa::kAvx512Bf16 : Isa::kAvx512;
  }();
  return {isa, at::get_num_threads(), Int16Mode::is_enabled()};
}

Tensor F::conv2d(const Tensor& images, const Tensor& weight, int64_t stride) {
  if (weight.size(2) == 1 && stride == 1 && gpu::fits(images, 1)) {
    const Tensor matrix = weight.flatten(1).to(images.scalar_type());
    return gpu::linear(images.permute({0, 2, 3, 1}), matrix, {}).permute({0, 3, 1, 2});
  }
  if (takes_untried_paths(images.device()) && weight.numel() / weight.size(0) <= kLongestUnfolded)
    return convolve_unfolded(images, weight, stride);
  const ConvolutionShape shape{.images = images.size(0),
                               .height = images.size(2),
                               .width = images.size(3),
                               .inputs = images.size(1),
                               .outputs = weight.size(0),
                               .kernel = weight.size(2),
                               .stride = stride};
  if (!suits_kernels(images)) return convolve_by_libtorch(images, weight, stride);
  return with_element(images.scalar_type(), [&]<class T>() {
    const ConvolutionKernel<T> wide{this_cpu(), shape};
    const StemKernel<T> stem{this_cpu(), shape};
    if (const WinogradKernel<T> winograd{this_cpu(), shape}; winograd.fits())
      return convolve_by(winograd, images, weight);
    if (wide.fits()) return convolve_by(wide, images, weight);
    if (stem.fits()) return convolve_by(stem, images, weight);
    return convolve_by_libtorch(images, weight, stride);
  });
}

Tensor F::max_pool2d(const Tensor& images) {
  if (gpu::fits(images, 1)) return gpu::max_pool2d(images);
  if (!suits_kernels(images)) return at::max_pool2d(images, 3, 2, 1);
  return with_element(images.scalar_type(), [&]<class T>() {
    const Tensor x = for_kernel(images);
    const MaxPoolKernel<T> kernel{this_cpu(), x.size(0), x.size(2), x.size(3), x.size(1)};
    const Shape shape = {kernel.images, kernel.channels, kernel.output_height(), kernel.output_width()};
    const Tensor y = room_for_images(shape, x.scalar_type());
    const Tensor winners = room_for_images(shape, at::kByte);
    kernel.forward(elements<T>(x), elements<T>(y), elements<uint8_t>(winners));
    return with_derivative(y, {images}, [=, sizes = x.sizes().vec()](const Tensor& gradient) -> Tensors {
      const Tensor dx = room_for_images(sizes, gradient.scalar_type());
      kernel.backward(elements<T>(for_kernel(gradient)), elements<uint8_t>(winners), elements<T>(dx));
      return {dx};
    });
  });
}

Tensor F::global_avg_pool2d(const Tensor& images) {
  const Shape shape = images.sizes().vec();
  return with_derivative(images.detach().mean({2, 3}), {images}, [shape](const Tensor& gradient) -> Tensors {
    // Dividing before spreading does less work, and leaves the result channels-last.
    const Tensor share = (gradient / (shape[2] * shape[3])).view({shape[0], shape[1], 1, 1});
    return {share.expand(shape).contiguous(at::MemoryFormat::ChannelsLast)};
  });
}

Moments moments_of(const Tensor& input) {
  const Tensor x = for_kernel(input);
  return with_element(x.scalar_type(), [&]<class T>() { return batch_norm_kernel<T>(x).moments(elements<T>(x)); });
}

Tensor F::batch_norm(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                     const Pooling& pool) {
  return with_element(input.scalar_type(), [&]<class T>() {
    const Normalization norm = normalization(moments, weight, bias, relu, pool);
    const Tensor x = for_kernel(input);
    const Tensor y = room_for(x);
    batch_norm_kernel<T>(x).forward(norm, elements<T>(x), elements<T>(y));
    return with_derivative(y.to(input.scalar_type()), {input, weight, bias}, [=](const Tensor& gradient) -> Tensors {
      const Tensor dx = room_for(x);
      const Tensor dweight = room_for(weight);
      const Tensor dbias = room_for(bias);
      batch_norm_kernel<T>(x).backward(norm, elements<T>(x), elements<T>(for_kernel(gradient)), elements<T>(dx),
                                       elements(dweight), elements(dbias));
      return {dx.to(gradient.scalar_type()), dweight, dbias};
    });
  });
}

Tensor F::batch_norm_add_relu(const Tensor& input, const Tensor& shortcut, const Moments& moments, const Tensor& weight,
                              const Tensor& bias, const Pooling& pool) {
  return with_element(input.scalar_type(), [&]<class T>() {
    const Normalization norm = normalization(moments, weight, bias, false, pool);
    const Tensor x = for_kernel(input);
    const Tensor y = room_for(x);
    batch_norm_kernel<T>(x).forward_joining(norm, elements<T>(x), elements<T>(for_kernel(shortcut)), elements<T>(y));
    // The derivative holds the result's memory, and not the result, which would hold the derivative in turn.
    const auto derivative = [=, joined = y.variable_data()](const Tensor& gradient) -> Tensors {
      const Tensor dx = room_for(x);
      const Tensor dshortcut = room_for(x);
      const Tensor dweight = room_for(weight);
      const Tensor dbias = room_for(bias);
      batch_norm_kernel<T>(x).backward_joining(norm, elements<T>(x), elements<T>(joined),
                                               elements<T>(for_kernel(gradient)), elements<T>(dx),
                                               elements<T>(dshortcut), elements(dweight), elements(dbias));
      return {dx.to(gradient.scalar_type()), dshortcut.to(gradient.scalar_type()), dweight, dbias};
    };
    return with_derivative(y.to(input.scalar_type()), {input, shortcut, weight, bias}, derivative);
  });
}

}  // namespace core
