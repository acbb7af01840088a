#include "core/engine/operations.hpp"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include "core/engine/kernels/convolution.hpp"
#include "core/engine/precision.hpp"

namespace core {
namespace {

// As a kernel reads it: outside the graph, with the channels innermost, and with fp16 widened.
Tensor for_kernel(const Tensor& tensor) {
  const auto format = tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  return tensor.detach().contiguous(format).to(tensor.scalar_type() == at::kBFloat16 ? at::kBFloat16 : at::kFloat);
}

template <class T>
T* elements(const Tensor& tensor) {
  return static_cast<T*>(tensor.data_ptr());
}

template <class T>
BatchNormKernel<T> batch_norm_kernel(const Tensor& x) {
  return {this_cpu(), x.numel() / x.size(1), x.size(1)};
}

template <class T>
Tensor normalize_as(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                    const Pooling& pool) {
  const Normalization norm{moments,
                           {elements<float>(weight), moments.mean.size()},
                           {elements<float>(bias), moments.mean.size()},
                           relu,
                           pool};
  const Tensor x = for_kernel(input);
  const Tensor y = at::empty_like(x);
  batch_norm_kernel<T>(x).forward(norm, elements<T>(x), elements<T>(y));
  return with_derivative(y.to(input.scalar_type()), {input, weight, bias}, [=](const Tensor& gradient) -> Tensors {
    const Tensor dy = for_kernel(gradient);
    const Tensor dx = at::empty_like(x);
    const Tensor dweight = at::empty_like(weight);
    const Tensor dbias = at::empty_like(bias);
    batch_norm_kernel<T>(x).backward(norm, elements<T>(x), elements<T>(dy), elements<T>(dx), elements<float>(dweight),
                                     elements<float>(dbias));
    return {dx.to(gradient.scalar_type()), dweight, dbias};
  });
}

template <class T>
Tensor convolve_as(const ConvolutionKernel<T>& kernel, const Tensor& images, const Tensor& weight) {
  const ConvolutionShape& shape = kernel.shape;
  const Tensor x = for_kernel(images);
  const Tensor y = at::empty({shape.images, shape.outputs, shape.output_height(), shape.output_width()}, x.options(),
                             at::MemoryFormat::ChannelsLast);
  kernel.forward(elements<T>(x), elements<float>(weight), elements<T>(y));
  const bool to_images = images.requires_grad();
  return with_derivative(y, {images, weight}, [=](const Tensor& gradient) -> Tensors {
    const Tensor dy = for_kernel(gradient);
    const Tensor dx = to_images ? at::empty_like(x) : Tensor();
    const Tensor dweight = weight.requires_grad() ? at::empty_like(weight) : Tensor();
    if (dweight.defined()) kernel.backward_weight(elements<T>(x), elements<T>(dy), elements<float>(dweight));
    if (dx.defined()) kernel.backward_input(elements<T>(dy), elements<float>(weight), elements<T>(dx));
    return {dx, dweight};
  });
}

// The weight is cast again for the backward pass. Autograd would keep the cast, which is whole even under sharding.
Tensor convolve_by_libtorch(const Tensor& images, const Tensor& weight, int64_t stride) {
  const Tensor x = images.detach();
  const int64_t padding = weight.size(2) / 2;
  // Over a single pixel any stride means the same, and oneDNN's bf16 weight gradient is garbage for all but 1.
  const Shape strides = {x.size(2) == 1 ? 1 : stride, x.size(3) == 1 ? 1 : stride};
  const auto cast = [weight, type = x.scalar_type()] {
    return weight.detach().to(type, false, false, at::MemoryFormat::ChannelsLast);
  };
  const std::array<bool, 3> wanted = {images.requires_grad(), weight.requires_grad(), false};
  return with_derivative(at::conv2d(x, cast(), {}, strides, Shape{padding, padding}), {images, weight},
                         [=](const Tensor& gradient) -> Tensors {
                           const auto [dx, dweight, dbias] = at::convolution_backward(
                               gradient, x, cast(), std::nullopt, strides, {padding, padding}, {1, 1},
                               /*transposed=*/false, {0, 0}, 1, wanted);
                           return {dx, dweight};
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
  return {isa, at::get_num_threads()};
}

Tensor convolve(const Tensor& images, const Tensor& weight, int64_t stride) {
  const ConvolutionShape shape{.images = images.size(0),
                               .height = images.size(2),
                               .width = images.size(3),
                               .inputs = images.size(1),
                               .outputs = weight.size(0),
                               .kernel = weight.size(2),
                               .stride = stride};
  const ConvolutionKernel<float> for_float{this_cpu(), shape};
  const ConvolutionKernel<Bf16> for_bf16{this_cpu(), shape};
  if (images.is_cpu()) {
    if (images.scalar_type() == at::kFloat && for_float.fits()) return convolve_as(for_float, images, weight);
    if (images.scalar_type() == at::kBFloat16 && for_bf16.fits()) return convolve_as(for_bf16, images, weight);
  }
  return convolve_by_libtorch(images, weight, stride);
}

Moments moments_of(const Tensor& input) {
  const Tensor x = for_kernel(input);
  return x.scalar_type() == at::kBFloat16 ? batch_norm_kernel<Bf16>(x).moments(elements<Bf16>(x))
                                          : batch_norm_kernel<float>(x).moments(elements<float>(x));
}

Tensor normalize(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu,
                 const Pooling& pool) {
  return input.scalar_type() == at::kBFloat16 ? normalize_as<Bf16>(input, moments, weight, bias, relu, pool)
                                              : normalize_as<float>(input, moments, weight, bias, relu, pool);
}

Tensor average_pixels(const Tensor& images) {
  const Shape shape = images.sizes().vec();
  return with_derivative(images.detach().mean({2, 3}), {images}, [shape](const Tensor& gradient) -> Tensors {
    // Dividing before spreading does less work, and leaves the result channels-last.
    const Tensor share = (gradient / (shape[2] * shape[3])).view({shape[0], shape[1], 1, 1});
    return {share.expand(shape).contiguous(at::MemoryFormat::ChannelsLast)};
  });
}

}  // namespace core
