// Holds the operations on images, and BatchNorm, to plain LibTorch.
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>

#include <cmath>

#include "tests/engine/functional.hpp"

namespace core {
namespace {

Tensor channels_last(const Tensor& images) { return images.contiguous(at::MemoryFormat::ChannelsLast); }

Tensor plain_batch_norm(const Tensors& in, bool relu) {
  const Tensor result = at::batch_norm(in[0], in[1], in[2], {}, {}, true, 0.1, 1e-5, false);
  return relu ? result.relu() : result;
}

TEST(BatchNorm, MatchesLibTorchForwardAndBackward) {
  for (const Shape& shape : {Shape{7, 1}, {5, 300}, {3, 5, 4, 2}, {4, 6, 1, 1}, {9, 33, 17, 15}, {3001, 37}}) {
    for (const at::ScalarType type : kTypes) {
      for (const bool relu : {false, true}) {
        expect_same(
            [&](const Tensors& in) { return F::batch_norm(in[0], moments_of(in[0]), in[1], in[2], relu); },
            [&](const Tensors& in) { return plain_batch_norm(in, relu); },
            {(noise_tensor(shape, 1) + 2).to(type), noise_tensor({shape[1]}, 2), noise_tensor({shape[1]}, 3) / 4});
      }
    }
  }
}

TEST(BatchNorm, WithAShortcutMatchesLibTorch) {
  for (const Shape& shape : {Shape{7, 3, 1, 1}, {3, 5, 4, 2}, {9, 33, 17, 15}}) {
    for (const at::ScalarType type : kTypes) {
      expect_same(
          [](const Tensors& in) { return F::batch_norm_add_relu(in[0], in[3], moments_of(in[0]), in[1], in[2]); },
          [](const Tensors& in) { return (plain_batch_norm(in, false) + in[3]).relu(); },
          {(noise_tensor(shape, 1) + 2).to(type), noise_tensor({shape[1]}, 2), noise_tensor({shape[1]}, 3) / 4,
           noise_tensor(shape, 4).to(type)});
    }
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
      for (const Tensor& y : {F::batch_norm(x, moments_of(x), affine, affine, true),
                              F::batch_norm_add_relu(x, x.new_ones(x.sizes()), moments_of(x), affine, affine)}) {
        EXPECT_TRUE(y.select(1, 0).isnan().all().item<bool>());
        EXPECT_TRUE(y.select(1, 1).isfinite().all().item<bool>());
      }
    }
  }
}

TEST(MaxPool, MatchesLibTorchAlsoBetweenEquals) {
  for (const Shape& shape : {Shape{1, 1, 1, 1}, {2, 5, 2, 7}, {3, 64, 8, 8}, {2, 150, 9, 6}}) {
    for (const at::ScalarType type : kTypes) {
      expect_same([](const Tensors& in) { return F::max_pool2d(in[0]); },
                  [](const Tensors& in) { return at::max_pool2d(in[0], 3, 2, 1); },
                  {channels_last((noise_tensor(shape, 1) * 3).round().sub(5).to(type))});
    }
  }
}

TEST(MaxPool, LetsNanThrough) {
  const Tensor x = noise_tensor({1, 1, 4, 4}, 1);
  x[0][0][0][1].fill_(NAN);
  EXPECT_TRUE(F::max_pool2d(x).isnan().equal(at::max_pool2d(x, 3, 2, 1).isnan()));
  EXPECT_EQ(F::max_pool2d(x).isnan().sum().item<int64_t>(), 2);
}

TEST(AveragePool, MatchesTheMean) {
  for (const at::ScalarType type : kTypes) {
    expect_same([](const Tensors& in) { return F::global_avg_pool2d(in[0]); },
                [](const Tensors& in) { return in[0].mean({2, 3}); },
                {channels_last(noise_tensor({3, 5, 2, 3}, 1).to(type))});
  }
}

TEST(Convolution, MatchesLibTorchWhicheverKernelItTakes) {
  for (const int64_t channels : {3, 32}) {
    for (const at::ScalarType type : kTypes) {
      expect_same(
          [](const Tensors& in) { return F::conv2d(in[0], in[1], 2); },
          [](const Tensors& in) { return at::conv2d(in[0], in[1], {}, 2, 1); },
          {channels_last(noise_tensor({2, channels, 4, 3}, 1).to(type)), noise_tensor({32, channels, 3, 3}, 2)});
    }
  }
}

TEST(Convolution, WithAStrideOverOnePixelHasTheRightGradients) {
  for (const at::ScalarType type : kTypes) {
    expect_same([](const Tensors& in) { return F::conv2d(in[0], in[1], 2); },
                [](const Tensors& in) { return at::conv2d(in[0], in[1], {}, 1, 1); },
                {channels_last(noise_tensor({4, 8, 1, 1}, 1).to(type)), noise_tensor({16, 8, 3, 3}, 2)});
  }
}

struct Case {
  Shape images;
  int64_t outputs;
  int64_t kernel;
  int64_t stride;
};

// With `is_first`, the images need no gradient, as those of a trunk's first layer.
void expect_convolution_right(const Case& shape, bool is_first,
                              double (*of_weight)(at::ScalarType) = weight_tolerance) {
  also_in_int16({at::kFloat, at::kBFloat16}, [&](at::ScalarType type) {
    const Tensor images = channels_last(noise_tensor(shape.images, 1).to(type));
    const Tensor weight = rounded(noise_tensor({shape.outputs, shape.images[1], shape.kernel, shape.kernel}, 2), type);
    const auto x = [&](const Tensors& in) { return is_first ? in[0].detach() : in[0]; };
    const std::vector<double> errors =
        expect_same([&](const Tensors& in) { return F::conv2d(x(in), in[1], shape.stride); },
                    [&](const Tensors& in) { return at::conv2d(x(in), in[1], {}, shape.stride, shape.kernel / 2); },
                    {images, weight});
    EXPECT_LT(errors.back(), of_weight(type)) << weight.sizes();
  });
}

TEST(Convolution, IsRightAtEveryEdge) {
  for (const Case& shape : {Case{{1, 32, 1, 1}, 32, 3, 2},
                            {{2, 64, 2, 5}, 32, 3, 1},
                            {{3, 32, 9, 40}, 96, 3, 2},
                            {{4, 32, 6, 6}, 64, 1, 2},
                            {{11, 32, 11, 8}, 32, 5, 3},
                            {{19, 64, 7, 7}, 128, 3, 2},
                            {{35, 160, 3, 3}, 192, 3, 1},
                            {{7, 32, 14, 14}, 64, 3, 2}})
    expect_convolution_right(shape, false);
}

// The shortcuts of a narrow ResNet. There are enough pixels for oneDNN to take them in several lots.
TEST(Convolution, OfOnePixelWithAStrideAndFewChannelsIsRight) {
  for (const int64_t channels : {2, 4, 7, 8, 15, 16, 17, 24}) {
    for (const int64_t size : {7, 32, 128})
      expect_convolution_right({{8, channels, size, size}, 2 * channels, 1, 2}, false, tolerance);
  }
}

// Its points are rounded, on the way to the weight's gradient too.
TEST(Convolution, ByWinogradIsRightAtEveryEdge) {
  for (const Case& shape : {Case{{1, 32, 4, 4}, 32, 3, 1},
                            {{1, 64, 5, 5}, 96, 3, 1},
                            {{3, 96, 7, 12}, 128, 3, 1},
                            {{5, 32, 23, 18}, 64, 3, 1}})
    expect_convolution_right(shape, false, tolerance);
}

TEST(Convolution, OfFewChannelsIsRightAtEveryEdge) {
  for (const Case& shape : {Case{{1, 1, 1, 1}, 32, 3, 1},
                            {{5, 3, 28, 28}, 32, 3, 1},
                            {{3, 3, 21, 30}, 64, 7, 2},
                            {{2, 13, 5, 4}, 96, 7, 2},
                            {{2, 16, 4, 9}, 32, 1, 1}})
    expect_convolution_right(shape, true);
}

}  // namespace
}  // namespace core
