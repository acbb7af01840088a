#include "core/engine/operations.hpp"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

namespace core {
namespace {

// From the gradient of a result to those of its inputs.
using Derivative = std::function<Tensors(const Tensor&)>;

// Lets autograd pass through a result that a kernel computed. The derivative runs once, and then frees what it holds.
struct ByHand : torch::autograd::Function<ByHand> {
  struct Held : torch::CustomClassHolder {
    Tensor result;
    Derivative derivative;
  };

  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList /*inputs*/,
                        const c10::intrusive_ptr<Held>& held) {
    context->saved_data["held"] = c10::IValue::make_capsule(held);
    return std::move(held->result);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const auto held = c10::static_intrusive_pointer_cast<Held>(context->saved_data.at("held").toCapsule());
    Tensors results = std::exchange(held->derivative, nullptr)(gradients.front());
    results.emplace_back();  // for `held`
    return results;
  }
};

Tensor with_derivative(Tensor result, const Tensors& inputs, Derivative derivative) {
  const auto held = c10::make_intrusive<ByHand::Held>();
  held->result = std::move(result);
  held->derivative = std::move(derivative);
  return ByHand::apply(at::TensorList(inputs), held);
}

// Kernels follow LibTorch's choice, so that ATEN_CPU_CAPABILITY holds for them too.
Cpu this_cpu() {
  static const Isa isa = [] {
    const std::string capability = at::get_cpu_capability();
    if (capability == "AVX512") return Isa::kAvx512;
    return capability == "AVX2" ? Isa::kAvx2 : Isa::kPlain;
  }();
  return {isa, at::get_num_threads()};
}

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
Tensor normalize_as(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu) {
  const Normalization norm{
      moments, {elements<float>(weight), moments.mean.size()}, {elements<float>(bias), moments.mean.size()}, relu};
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

}  // namespace

Tensor convolve(const Tensor& images, const Tensor& weight, int64_t stride) {
  const Tensor cast = weight.to(images.scalar_type(), false, false, at::MemoryFormat::ChannelsLast);
  return at::conv2d(images, cast, {}, stride, weight.size(2) / 2);
}

Moments moments_of(const Tensor& input) {
  const Tensor x = for_kernel(input);
  return x.scalar_type() == at::kBFloat16 ? batch_norm_kernel<Bf16>(x).moments(elements<Bf16>(x))
                                          : batch_norm_kernel<float>(x).moments(elements<float>(x));
}

Tensor normalize(const Tensor& input, const Moments& moments, const Tensor& weight, const Tensor& bias, bool relu) {
  return input.scalar_type() == at::kBFloat16 ? normalize_as<Bf16>(input, moments, weight, bias, relu)
                                              : normalize_as<float>(input, moments, weight, bias, relu);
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
