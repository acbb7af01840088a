// What is particular to products in int16. The tests of each operation hold its edges to LibTorch in int16 too.
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/ones.h>

#include <cmath>

#include "tests/engine/functional.hpp"

namespace core {
namespace {

class Int16 : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_tiles<float>(this_cpu().isa)) GTEST_SKIP() << "this CPU has no AVX2";
  }

  static Tensor linear(const Tensors& in) { return F::linear(in[0], in[1], {}); }
  static Tensor exact_linear(const Tensors& in) { return at::linear(exact(in[0]), exact(in[1])); }

  static Operation convolution(int64_t stride) {
    return [stride](const Tensors& in) { return F::conv2d(in[0], in[1], stride); };
  }

  static double error_of(const Tensor& found, const Tensor& expected) {
    return ((found - expected).norm() / expected.norm()).item<double>();
  }

 private:
  Int16Mode mode_{true};
};

// With all values equal, each sum is as large as its operands' lengths allow.
TEST_F(Int16, NoSumOverflows) {
  const auto expect_right = [](const Operation& fast, const Operation& plain, const Shape& x, const Shape& weight) {
    const Tensors in = {at::ones(x).requires_grad_(), at::ones(weight).neg().requires_grad_()};
    const Tensors exact_in = {exact(in[0]), exact(in[1])};
    const Tensor found = fast(in);
    const Tensor expected = plain(exact_in);
    EXPECT_TRUE(is_close(found, expected, 2e-3)) << weight;
    const Tensors slopes = torch::autograd::grad({found.sum()}, in);
    const Tensors exact_slopes = torch::autograd::grad({expected.sum()}, exact_in);
    for (const size_t i : {0, 1}) EXPECT_TRUE(is_close(slopes[i], exact_slopes[i], 2e-3)) << weight << i;
  };
  expect_right(linear, [](const Tensors& in) { return at::linear(in[0], in[1]); }, {1000, 4096}, {2048, 4096});
  for (const auto& [kernel, stride] : {std::pair(1, 1), {3, 1}, {3, 2}, {7, 1}}) {
    const auto plain = [&](const Tensors& in) { return at::conv2d(in[0], in[1], {}, stride, kernel / 2); };
    expect_right(convolution(stride), plain, {17, 64, 9, 9}, {32, 64, kernel, kernel});
  }
}

// And with a single one, it is as large as 16 bits allow.
TEST_F(Int16, NoValueOverflows) {
  const Tensors in = {at::ones({3, 64}).tril().triu() * 7, at::ones({32, 64}).tril().triu() * -3};
  EXPECT_TRUE(is_close(linear(in), exact_linear(in), 1e-6));
  const Tensor images = in[0].new_zeros({2, 32, 5, 5});
  images[1][3][2][2].fill_(-5);
  for (const auto& [kernel, stride] : {std::pair(1, 2), {3, 1}, {3, 2}}) {
    const Tensor weight = noise_tensor({32, 32, kernel, kernel}, 1);
    EXPECT_TRUE(is_close(F::conv2d(images, weight, stride), at::conv2d(images, weight, {}, stride, kernel / 2), 1e-3));
  }
}

// A pretrained ViT has a few such features.
TEST_F(Int16, IsCoarserThanFp32AndFinerThanBf16EvenBesideAnOutlier) {
  for (const double outlier : {1.0, 30.0}) {
    const Tensors in = {noise_tensor({50, 384}, 1), noise_tensor({64, 384}, 2)};
    in[0].select(1, 7).mul_(outlier);
    in[1].select(1, 7).div_(outlier);
    const double error = error_of(linear(in), exact_linear(in));
    const Tensor in_bf16 = exact_linear({rounded(in[0], at::kBFloat16), rounded(in[1], at::kBFloat16)});
    EXPECT_GT(error, 1e-5);
    EXPECT_LT(error, error_of(in_bf16, exact_linear(in)) / 3);
  }
}

TEST_F(Int16, ARowsResultDependsNeitherOnItsSizeNorOnOtherRows) {
  const Tensor sizes = at::logspace(-15, 15, 31).unsqueeze(1);
  const Tensors in = {noise_tensor({31, 96}, 1) * sizes, noise_tensor({32, 96}, 2)};
  EXPECT_TRUE(is_close(linear(in) / sizes, exact_linear(in) / sizes, 3e-4));
  EXPECT_TRUE(linear({in[0].slice(0, 9, 10), in[1]}).equal(linear(in).slice(0, 9, 10)));
  const Tensor images = noise_tensor({31, 32, 6, 6}, 3) * sizes.view({-1, 1, 1, 1});
  const Tensor weight = noise_tensor({32, 32, 3, 3}, 4);
  for (const int64_t stride : {1, 2})
    EXPECT_TRUE(
        F::conv2d(images.slice(0, 9, 10), weight, stride).equal(F::conv2d(images, weight, stride).slice(0, 9, 10)));
}

// nan_check counts on that.
TEST_F(Int16, ZerosStayZerosAndWhatIsNotFiniteStaysSo) {
  const auto check = [](const Operation& operation, const Shape& x, const Shape& weight) {
    for (const float bad : {NAN, -NAN, INFINITY, 1e30F}) {
      const Tensors in = {noise_tensor(x, 1), noise_tensor(weight, 2)};
      in[0][0].zero_();
      in[0][1].flatten()[0].fill_(bad);
      const Tensors found = differentiate(operation, {in[0].requires_grad_(), in[1].requires_grad_()}, at::kFloat);
      EXPECT_TRUE(found[0][0].eq(0).all().item<bool>());
      EXPECT_FALSE(found[0][1].isfinite().all().item<bool>()) << weight << bad;
      EXPECT_TRUE(found[0][2].isfinite().all().item<bool>());
      EXPECT_FALSE(found[2].isfinite().all().item<bool>()) << weight << bad;
    }
  };
  check(linear, {3, 64}, {32, 64});
  for (const int64_t stride : {1, 2}) check(convolution(stride), {3, 32, 6, 6}, {32, 32, 3, 3});
}

TEST_F(Int16, WinogradsWeightGradientIsRightHoweverThreadsShareIt) {
  for (const Shape& shape : {Shape{2, 32, 6, 6}, {9, 32, 21, 20}}) {
    const Tensors in = {noise_tensor(shape, 1).requires_grad_(), noise_tensor({96, 32, 3, 3}, 2).requires_grad_()};
    const Tensor expected = differentiate([](const Tensors& all) { return at::conv2d(all[0], all[1], {}, 1, 1); },
                                          {exact(in[0]), exact(in[1])}, at::kFloat)[2];
    for (const int threads : {2, 4, 7, 16, 1}) {
      at::set_num_threads(threads);
      EXPECT_TRUE(is_close(differentiate(convolution(1), in, at::kFloat)[2], expected, 1e-3)) << threads;
    }
  }
}

}  // namespace
}  // namespace core
