// Holds the operations along the last dimension to plain LibTorch.
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/linspace.h>

#include <cmath>

#include "tests/engine/functional.hpp"

namespace core {
namespace {

Tensor fast_linear(const Tensors& in) {
  const at::ScalarType type = weight_type(in[0], in[1].size(0));
  return F::linear(in[0], in[1].to(type), in.size() > 2 ? in[2].to(type) : Tensor());
}

Tensor plain_linear(const Tensors& in) { return at::linear(in[0], in[1], in.size() > 2 ? in[2] : Tensor()); }

// Rows, inputs and outputs. The last ones have sums too long for one stretch, and gradients too large for one slice.
TEST(Linear, MatchesLibTorchAtEveryEdge) {
  for (const Shape& size : {Shape{1, 32, 32}, {7, 64, 96}, {601, 96, 64}, {13, 1632, 160}, {9, 96, 3104}}) {
    also_in_int16({at::kFloat, at::kBFloat16}, [&](at::ScalarType type) {
      Tensors in = {noise_tensor({size[0], size[1]}, 1).to(type), rounded(noise_tensor({size[2], size[1]}, 2), type)};
      EXPECT_LT(expect_same(fast_linear, plain_linear, in).back(), weight_tolerance(type));
      in.push_back(noise_tensor({size[2]}, 3));
      EXPECT_LT(expect_same(fast_linear, plain_linear, in).back(), weight_tolerance(type));
    });
  }
}

TEST(Linear, TakesTokensAndWidthsThatFitNoKernel) {
  for (const int64_t inputs : {10, 32}) {
    for (const at::ScalarType type : kTypes) {
      expect_same(fast_linear, plain_linear,
                  {noise_tensor({3, 5, inputs}, 1).to(type), noise_tensor({32, inputs}, 2), noise_tensor({32}, 3)});
    }
  }
}

TEST(Linear, GivesCosinesThatAreFinerThanTheirRows) {
  const auto units = [](const Tensor& rows) { return rows / rows.square().sum(1, true).sqrt(); };
  const auto plain = [&](const Tensors& in) { return at::linear(units(in[0]), units(in[1])); };
  for (const at::ScalarType type : kTypes) {
    const Tensors in = {(noise_tensor({9, 256}, 1) + 1).to(type), noise_tensor({64, 256}, 2) + 1};
    EXPECT_LT((F::cosine_logits(in[0], in[1]) - plain({exact(in[0]), exact(in[1])})).abs().max().item<double>(), 6e-4);
    expect_same([&](const Tensors& all) { return F::cosine_logits(all[0], all[1]).to(type); }, plain, in);
  }
}

Tensor plain_attention(const Tensor& qkv, int64_t heads) {
  const Tensors parts = qkv.unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind();
  const Tensor scores = parts[0].matmul(parts[1].transpose(2, 3)) / std::sqrt(parts[0].size(3));
  return scores.softmax(3).matmul(parts[2]).transpose(1, 2).flatten(2);
}

// Images, tokens, heads and the size of each.
TEST(Attention, MatchesItsFormulaAtEveryEdge) {
  for (const Shape& size : {Shape{2, 2, 1, 32},
                            {3, 37, 3, 64},
                            {1, 64, 2, 96},
                            {1, 197, 2, 64},
                            {2, 5, 2, 8},
                            {1, 1, 1, 32},
                            {1, 769, 1, 32}}) {
    also_in_int16({kTypes.begin(), kTypes.end()}, [&](at::ScalarType type) {
      expect_same([&](const Tensors& in) { return F::attention(in[0], size[2]); },
                  [&](const Tensors& in) { return plain_attention(in[0], size[2]); },
                  {(noise_tensor({size[0], size[1], 3 * size[2] * size[3]}, 1) * 2).to(type)});
    });
  }
}

TEST(Attention, BearsLargeScoresAndKeepsNanToItsImage) {
  const Tensor qkv = noise_tensor({2, 9, 96}, 1) * 100;
  EXPECT_TRUE(is_close(F::attention(qkv, 1), plain_attention(exact(qkv), 1), 1e-5));
  qkv[0][3][40].fill_(NAN);  // in a key
  EXPECT_TRUE(F::attention(qkv, 1)[0].isnan().all().item<bool>());
  EXPECT_TRUE(F::attention(qkv, 1)[1].isfinite().all().item<bool>());
}

TEST(LayerNorm, MatchesLibTorch) {
  for (const Shape& shape : {Shape{1, 1, 7}, {3, 37, 192}, {2, 20, 50}}) {
    for (const at::ScalarType type : kTypes) {
      expect_same([&](const Tensors& in) { return F::layer_norm(in[0], in[1], in[2], type); },
                  [&](const Tensors& in) { return at::layer_norm(in[0], shape[2], in[1], in[2], 1e-6); },
                  {noise_tensor(shape, 1) + 3, noise_tensor({shape[2]}, 2), noise_tensor({shape[2]}, 3)}, type);
    }
  }
}

TEST(Branch, IsAddedThroughItsGates) {
  const Tensor gates = noise_tensor({3, 2}, 3).select(1, 1);
  for (const at::ScalarType type : kTypes) {
    const Tensors in = {noise_tensor({3, 5, 7}, 1), noise_tensor({3, 5, 7}, 2).to(type)};
    expect_same([&](const Tensors& all) { return F::add_residual(all[0], all[1], gates); },
                [&](const Tensors& all) { return all[0] + all[1] * gates.view({3, 1, 1}); }, in);
    expect_same([](const Tensors& all) { return F::add_residual(all[0], all[1], {}); },
                [](const Tensors& all) { return all[0] + all[1]; }, in);
  }
}

TEST(Branch, IsAddedThroughItsGatesAndScales) {
  const Tensor gates = noise_tensor({3, 2}, 3).select(1, 1);
  for (const at::ScalarType type : kTypes) {
    expect_same([&](const Tensors& all) { return F::add_scaled_residual(all[0], all[1], gates, all[2]); },
                [&](const Tensors& all) { return all[0] + all[1] * gates.view({3, 1, 1}) * all[2]; },
                {noise_tensor({3, 5, 19}, 1), noise_tensor({3, 5, 19}, 2).to(type), noise_tensor({19}, 4)});
  }
}

TEST(Gelu, MatchesLibTorchEverywhere) {
  const Tensor x = at::linspace(-15, 15, 10'001);
  for (const at::ScalarType type : kTypes) {
    expect_same([](const Tensors& in) { return F::gelu(in[0]); }, [](const Tensors& in) { return at::gelu(in[0]); },
                {x.to(type, false, true)});
  }
  EXPECT_LT((F::gelu(x) - at::gelu(exact(x))).abs().max().item<double>(), 1e-6);
  EXPECT_TRUE(F::gelu(x.new_full({40}, NAN)).isnan().all().item<bool>());
  EXPECT_TRUE(F::gelu(x.new_full({40}, 1e30)).eq(1e30).all().item<bool>());
}

TEST(UnitRows, MatchTheirFormulaAtAnyLength) {
  for (const double scale : {1e-8, 1.0, 1e30}) {
    expect_same([](const Tensors& in) { return F::normalize(in[0]); },
                [](const Tensors& in) { return in[0] / in[0].square().sum(1, true).sqrt(); },
                {noise_tensor({5, 70}, 1) * scale});
  }
  EXPECT_TRUE(F::normalize(noise_tensor({2, 20}, 1) * 0).eq(0).all().item<bool>());
}

}  // namespace
}  // namespace core
