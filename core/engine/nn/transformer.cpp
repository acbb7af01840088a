#include "core/engine/nn/transformer.hpp"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "core/config/trunks/vit.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/pass.hpp"

namespace core {
namespace {

Layer dense(const Scope& scope, int64_t inputs, int64_t outputs) {
  return linear(scope, inputs, outputs, Bias::kYes, Init::kXavier);
}

Tensor first_tokens(const Tensor& tokens, int64_t count) {
  return count == tokens.size(1) ? tokens : tokens.narrow(1, 0, count);
}

// [images, heads, queries, keys]. It is computed on the side, so that watching it cannot change a bit of the result.
Tensor attention_map(const Tensor& qkv, int64_t heads) {
  const Tensor parts = qkv.to(at::kFloat).unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4});
  return (parts[0].matmul(parts[1].transpose(2, 3)) / std::sqrt(parts.size(4))).softmax(3);
}

class LayerNorm : public Module {
 public:
  LayerNorm(const Scope& scope, int64_t width, at::ScalarType type)
      : Module(scope),
        weight_(scope.registry.add_parameter(scope, "weight", at::ones({width}))),
        bias_(scope.registry.add_parameter(scope, "bias", at::zeros({width}))),
        type_(type) {}

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    const Tensor weight = pass.use(weight_);
    return F::layer_norm(tokens, weight, pass.use(bias_), type_);
  }

  Weight weight_;
  Weight bias_;
  at::ScalarType type_;
};

class Attention : public Module {
 public:
  Attention(const Scope& scope, int64_t width, int64_t heads)
      : Module(scope),
        qkv_(dense(scope.child("qkv"), width, 3 * width)),
        projection_(dense(scope.child("proj"), width, width)),
        heads_(heads),
        map_(scope.add_probe("map")) {}

  Layer for_class_token() const {
    auto copy = std::make_shared<Attention>(*this);
    copy->kept_ = 1;
    return copy;
  }

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    const Tensor qkv = (*qkv_)(tokens, pass);
    if (pass.watches(map_)) pass.keep(map_, attention_map(qkv, heads_));
    return (*projection_)(first_tokens(F::attention(qkv, heads_), kept_.value_or(tokens.size(1))), pass);
  }

  Layer qkv_;
  Layer projection_;
  int64_t heads_;
  size_t map_;
  std::optional<int64_t> kept_;  // of the tokens
};

Layer feed_forward(const Scope& scope, int64_t width) {
  return sequence(scope, {dense(scope.child("fc1"), width, kMlpRatio * width), gelu(scope.child("act")),
                          dense(scope.child("fc2"), kMlpRatio * width, width)});
}

class TransformerBlock : public Module {
 public:
  TransformerBlock(const Scope& scope, const TransformerSpec& spec, double drop_path)
      : Module(scope),
        branches_{
            {{layer_norm(scope.child("norm1"), spec.width, spec.type),
              std::make_shared<Attention>(scope.child("attn"), spec.width, spec.heads)},
             {layer_norm(scope.child("norm2"), spec.width, spec.type), feed_forward(scope.child("mlp"), spec.width)}}},
        drop_path_(drop_path) {}

  Layer for_class_token() const {
    auto copy = std::make_shared<TransformerBlock>(*this);
    copy->branches_[0].body = dynamic_cast<const Attention&>(*branches_[0].body).for_class_token();
    return copy;
  }

 private:
  struct Branch {
    Layer norm;
    Layer body;
  };

  Tensor forward(const Tensor& input, Pass& pass) const override {
    Tensor gates;  // [images, branches]: 0 where an image skips the branch, and 1 on average
    if (drop_path_ > 0 && pass.is_training(id()))
      gates = pass.noise(id(), input.size(0), std::ssize(branches_)).ge(drop_path_) / (1 - drop_path_);
    Tensor tokens = input;
    for (int64_t i = 0; i < std::ssize(branches_); ++i) {
      const Tensor change = (*branches_.at(i).body)((*branches_.at(i).norm)(tokens, pass), pass);
      tokens =
          F::add_residual(first_tokens(tokens, change.size(1)), change, gates.defined() ? gates.select(1, i) : gates);
    }
    return tokens;
  }

  std::array<Branch, 2> branches_;
  double drop_path_;
};

}  // namespace

TransformerBlocks transformer_blocks(const Scope& scope, const TransformerSpec& spec) {
  std::vector<Layer> whole;
  std::vector<Layer> narrowing;
  for (int64_t i = 0; i < spec.depth; ++i) {
    const Scope block_scope = scope.child(std::to_string(i));
    const double share = static_cast<double>(i) / static_cast<double>(std::max<int64_t>(spec.depth - 1, 1));
    const auto block = std::make_shared<TransformerBlock>(block_scope, spec, share * spec.drop_path);
    whole.push_back(checkpointed_if(spec.checkpointing, block_scope, block));
    narrowing.push_back(
        i + 1 < spec.depth ? whole.back() : checkpointed_if(spec.checkpointing, block_scope, block->for_class_token()));
  }
  return {sequence(scope, whole), sequence(scope, narrowing), whole.back()->id()};
}

Layer layer_norm(const Scope& scope, int64_t width, at::ScalarType type) {
  return std::make_shared<LayerNorm>(scope, width, type);
}

Tensor patches_of(const Tensor& images, int64_t patch) {
  // [images, channels, rows, columns, patch, patch]
  const Tensor tiles = images.unfold(2, patch, patch).unfold(3, patch, patch);
  return tiles.permute({0, 2, 3, 4, 5, 1}).flatten(3).flatten(1, 2);
}

Tensor wave_positions(int64_t side, int64_t width, at::Device device) {
  const at::TensorOptions floats(device);
  const int64_t waves = (width + 3) / 4;
  const Tensor rates =
      (at::arange(waves, floats.dtype(at::kFloat)) * (-std::log(10000.0) / static_cast<double>(waves))).exp();
  const Tensor angles = at::arange(side, floats.dtype(at::kFloat)).outer(rates);
  const Tensor along = at::cat({angles.sin(), angles.cos()}, 1);  // [side, width / 2]
  const Tensor grid = at::cat({along.repeat({side, 1}), along.repeat_interleave(side, 0)}, 1).narrow(1, 0, width);
  return at::cat({at::zeros({1, width}, floats), grid}).unsqueeze(0);
}

Tensor resized_positions(const Tensor& positions, int64_t side) {
  const auto old_side = static_cast<int64_t>(std::llround(std::sqrt(positions.size(1) - 1)));
  if (old_side == side) return positions;
  // Resampling is linear, so that of an identity is its matrix. A product's gradient repeats exactly on a GPU, and
  // that of the resampling itself does not.
  const Tensor identity = at::eye(old_side, positions.options()).view({1, 1, old_side, old_side});
  const Tensor matrix = at::_upsample_bicubic2d_aa(identity, {side, old_side}, false)[0][0];
  const Tensor rows = matrix.mm(positions.slice(1, 1).reshape({old_side, -1})).view({side, old_side, -1});
  return at::cat({positions.slice(1, 0, 1), matrix.matmul(rows).reshape({1, side * side, -1})}, 1);
}

}  // namespace core
