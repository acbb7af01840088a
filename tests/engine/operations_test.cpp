#include "core/engine/operations.hpp"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "core/engine/kernels/convolution.hpp"
#include "core/engine/precision.hpp"
#include "tests/engine/tensors.hpp"

namespace core {
namespace {

using Operation = std::function<Tensor(const Tensors&)>;

constexpr std::array kTypes = {at::kFloat, at::kBFloat16, at::kHalf};

// One rounding to the type, or a sum's worth of them in floats.
double tolerance(at::ScalarType type) {
  if (type == at::kFloat) return 1e-5;
  return type == at::kHalf ? 1e-3 : 8e-3;
}

Tensor channels_last(const Tensor& images) { return images.contiguous(at::MemoryFormat::ChannelsLast); }

// Every instruction set that this CPU has, with one thread and with several.
std::vector<Cpu> cpus() {
  std::vector<Cpu> all;
  for (const Isa isa : {Isa::kPlain, Isa::kAvx2, Isa::kAvx512, Isa::kAvx512Bf16}) {
    if (isa > this_cpu().isa && (isa != Isa::kAvx512Bf16 || !has_fast_bf16())) continue;
    all.insert(all.end(), {{isa, 1}, {isa, 3}});
  }
  return all;
}

// The result, and then the gradient of each input.
Tensors differentiate(const Operation& operation, const Tensors& inputs, at::ScalarType type) {
  const Tensor result = operation(inputs);
  const Tensor gradient = noise_tensor(result.sizes().vec(), 99).to(type).to(result.scalar_type());
  Tensors all = torch::autograd::grad({result}, inputs, {gradient});
  all.insert(all.begin(), result);
  return all;
}

void expect_same(const Operation& fast, const Operation& plain, const Tensors& inputs) {
  const at::ScalarType type = inputs.front().scalar_type();
  Tensors exact_inputs;
  for (const Tensor& input : inputs) exact_inputs.push_back(exact(input.requires_grad_()));
  const Tensors found = differentiate(fast, inputs, type);
  const Tensors expected = differentiate(plain, exact_inputs, type);
  EXPECT_EQ(found.front().scalar_type(), type);
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(is_close(found[i], expected[i], tolerance(type))) << type << inputs.front().sizes() << " result " << i;
  }
}

Tensor plain_batch_norm(const Tensors& in, bool relu) {
  const Tensor result = at::batch_norm(in[0], in[1], in[2], {}, {}, true, 0.1, 1e-5, false);
  return relu ? result.relu() : result;
}

TEST(BatchNorm, MatchesLibTorchForwardAndBackward) {
  for (const Shape& shape : {Shape{7, 1}, {5, 300}, {3, 5, 4, 2}, {4, 6, 1, 1}, {9, 33, 17, 15}}) {
    for (const at::ScalarType type : kTypes) {
      for (const bool relu : {false, true}) {
        expect_same(
            [&](const Tensors& in) { return normalize(in[0], moments_of(in[0]), in[1], in[2], relu); },
            [&](const Tensors& in) { return plain_batch_norm(in, relu); },
            {(noise_tensor(shape, 1) + 2).to(type), noise_tensor({shape[1]}, 2), noise_tensor({shape[1]}, 3) / 4});
      }
    }
  }
}

TEST(BatchNorm, IsRightOnEveryInstructionSet) {
  const Tensors in = {noise_tensor({3001, 37}, 1), noise_tensor({37}, 2), noise_tensor({37}, 3) / 4};
  const Tensors expected = differentiate([](const Tensors& all) { return plain_batch_norm(all, true); },
                                         {exact(in[0]), exact(in[1]), exact(in[2])}, at::kFloat);
  const Tensor dy = noise_tensor({3001, 37}, 99);
  const auto floats = [](const Tensor& tensor) { return tensor.data_ptr<float>(); };
  for (const Cpu& cpu : cpus()) {
    const Tensors found = {at::empty_like(dy), at::empty_like(dy), at::empty_like(in[1]), at::empty_like(in[2])};
    const BatchNormKernel<float> kernel{cpu, 3001, 37};
    const Normalization norm{kernel.moments(floats(in[0])), {floats(in[1]), 37}, {floats(in[2]), 37}, true};
    kernel.forward(norm, floats(in[0]), floats(found[0]));
    kernel.backward(norm, floats(in[0]), floats(dy), floats(found[1]), floats(found[2]), floats(found[3]));
    for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(is_close(found[i], expected[i], 1e-5)) << i;
  }
}

TEST(BatchNorm, AMeanFarFromZeroKeepsItsVariance) {
  const Tensor x = noise_tensor({100'000, 1}, 1) + 1e4;
  EXPECT_NEAR(moments_of(x).variance[0], exact(x).var(false).item<double>(), 1e-5);
}

TEST(BatchNorm, ItsReluLetsNanThrough) {
  const Tensor affine = noise_tensor({2}, 2);
  for (const at::ScalarType type : kTypes) {
    for (const float bad : {NAN, INFINITY}) {
      const Tensor x = noise_tensor({40, 2}, 1).to(type);
      x[3][0].fill_(bad);
      const Tensor y = normalize(x, moments_of(x), affine, affine, true);
      EXPECT_TRUE(y.select(1, 0).isnan().all().item<bool>());
      EXPECT_TRUE(y.select(1, 1).isfinite().all().item<bool>());
    }
  }
}

TEST(AveragePool, MatchesTheMean) {
  for (const at::ScalarType type : kTypes) {
    expect_same([](const Tensors& in) { return average_pixels(in[0]); },
                [](const Tensors& in) { return in[0].mean({2, 3}); },
                {channels_last(noise_tensor({3, 5, 2, 3}, 1).to(type))});
  }
}

TEST(Convolution, MatchesLibTorchWhicheverKernelItTakes) {
  for (const int64_t channels : {3, 32}) {
    for (const at::ScalarType type : kTypes) {
      expect_same(
          [](const Tensors& in) { return convolve(in[0], in[1], 2); },
          [](const Tensors& in) { return at::conv2d(in[0], in[1], {}, 2, 1); },
          {channels_last(noise_tensor({2, channels, 4, 3}, 1).to(type)), noise_tensor({32, channels, 3, 3}, 2)});
    }
  }
}

TEST(Convolution, WithAStrideOverOnePixelHasTheRightGradients) {
  for (const at::ScalarType type : kTypes) {
    expect_same([](const Tensors& in) { return convolve(in[0], in[1], 2); },
                [](const Tensors& in) { return at::conv2d(in[0], in[1], {}, 1, 1); },
                {channels_last(noise_tensor({4, 8, 1, 1}, 1).to(type)), noise_tensor({16, 8, 3, 3}, 2)});
  }
}

template <class T>
void expect_kernel_right(const ConvolutionShape& shape, at::ScalarType type) {
  const Tensor x = channels_last(noise_tensor({shape.images, shape.inputs, shape.height, shape.width}, 1).to(type));
  const Tensor weight = noise_tensor({shape.outputs, shape.inputs, shape.kernel, shape.kernel}, 2);
  const Tensors expected =
      differentiate([&](const Tensors& in) { return at::conv2d(in[0], in[1], {}, shape.stride, shape.kernel / 2); },
                    {exact(x), exact(weight.to(type))}, type);
  const Tensor dy = channels_last(noise_tensor(expected[0].sizes().vec(), 99).to(type));
  const auto elements = [](const Tensor& tensor) { return static_cast<T*>(tensor.data_ptr()); };
  for (const Cpu& cpu : cpus()) {
    const ConvolutionKernel<T> kernel{cpu, shape};
    if (!kernel.fits()) continue;
    SCOPED_TRACE(testing::Message() << type << x.sizes() << weight.sizes() << " on " << static_cast<int>(cpu.isa));
    const Tensors found = {at::empty_like(dy).fill_(NAN), at::empty_like(x).fill_(NAN),
                           at::empty_like(weight).fill_(NAN)};
    kernel.forward(elements(x), weight.data_ptr<float>(), elements(found[0]));
    kernel.backward_input(elements(dy), weight.data_ptr<float>(), elements(found[1]));
    kernel.backward_weight(elements(x), elements(dy), found[2].data_ptr<float>());
    EXPECT_TRUE(is_close(found[0], expected[0], tolerance(type)));
    EXPECT_TRUE(is_close(found[1], expected[1], tolerance(type)));
    EXPECT_TRUE(is_close(found[2], expected[2], 1e-5));
  }
}

TEST(Convolution, IsRightOnEveryInstructionSetAndAtEveryEdge) {
  for (const ConvolutionShape& shape : {ConvolutionShape{1, 1, 1, 32, 32, 3, 2},
                                        {2, 2, 5, 64, 32, 3, 1},
                                        {3, 9, 40, 32, 96, 3, 2},
                                        {4, 6, 6, 32, 64, 1, 2},
                                        {11, 11, 8, 32, 32, 5, 3},
                                        {19, 7, 7, 64, 128, 3, 2},
                                        {7, 14, 14, 32, 64, 3, 2}}) {
    expect_kernel_right<float>(shape, at::kFloat);
    expect_kernel_right<Bf16>(shape, at::kBFloat16);
  }
}

}  // namespace
}  // namespace core
