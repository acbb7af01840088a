#include "core/engine/nn/transformer.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "core/config/trunks/vit.hpp"
#include "core/engine/cuda/fused.hpp"
#include "core/engine/nn/functional.hpp"
#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/pass.hpp"
#include "core/engine/nn/positions.hpp"

namespace core {
namespace {

Layer dense(const Scope& scope, int64_t inputs, int64_t outputs) {
  return linear(scope, inputs, outputs, Bias::kYes, Init::kXavier);
}

Tensor kept_tokens(const Tensor& tokens, const Pass& pass) {
  if (!pass.kept_places.defined()) return tokens.narrow(1, 0, 1);
  return tokens.flatten(0, 1).index_select(0, pass.kept_places).unsqueeze(1);
}

// [images, heads, queries, keys]. It is computed on the side, so that watching it cannot change a bit of the result.
Tensor attention_map(const Tensor& qkv, int64_t heads) {
  const Tensor parts = qkv.to(at::kFloat).unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4});
  return (parts[0].matmul(parts[1].transpose(2, 3)) / std::sqrt(parts.size(4))).softmax(3);
}

class LayerNorm : public Module {
 public:
  LayerNorm(const Scope& scope, int64_t width, at::ScalarType type, double epsilon)
      : Module(scope),
        weight_(scope.registry.add_parameter(scope, "weight", at::ones({width}))),
        bias_(scope.registry.add_parameter(scope, "bias", at::zeros({width}))),
        type_(type),
        epsilon_(epsilon) {}

  // On a GPU, with the residual sum before it. Gives the result, and then that sum.
  Tensors after_sum(const Tensor& tokens, const Tensor& change, const Tensor& gates, const Tensor& scales,
                    Pass& pass) const {
    Tensors results;
    as_call(pass, [&] {
      results = gpu::layer_norm({tokens, change, gates, scales, pass.use(weight_), pass.use(bias_), type_, epsilon_});
      return results.front();
    });
    return results;
  }

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    const Tensor weight = pass.use(weight_);
    return F::layer_norm(tokens, weight, pass.use(bias_), type_, epsilon_);
  }

  Weight weight_;
  Weight bias_;
  at::ScalarType type_;
  double epsilon_;
};

// The layer `qkv`, with a change of low rank to the weights of the queries and of the values. The first half of each
// factor is the queries'. It is merged at each call, so the fused layer does the work, and gives what an export does.
class LoraQkv : public Module {
 public:
  LoraQkv(const Scope& scope, int64_t width, int64_t rank)
      : Module(scope),
        weight_(scope.registry.add_parameter(
            scope, "weight", draw(scope, {3 * width, width}, std::sqrt(1.5 / static_cast<double>(width))))),
        bias_(scope.registry.add_parameter(scope, "bias", at::zeros({3 * width}))),
        down_(scope.registry.add_parameter(scope, "lora_A", draw(scope, {2 * rank, width}, 1 / std::sqrt(width)))),
        up_(scope.registry.add_parameter(scope, "lora_B", at::zeros({2 * width, rank}))) {}

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    const Tensor base = pass.use(weight_);
    const at::ScalarType type = weight_type(tokens, base.size(0));
    const Tensor bias = pass.use(bias_, type);
    const Tensor down = pass.use(down_).unflatten(0, {2, -1});
    const Tensors changes = pass.use(up_).unflatten(0, {2, -1}).bmm(down).unbind();
    const Tensor weight = base + at::cat({changes[0], changes[0].new_zeros(changes[0].sizes()), changes[1]});
    return F::linear(tokens, weight.to(type), bias);
  }

  Weight weight_;
  Weight bias_;
  Weight down_;
  Weight up_;
};

class Attention : public Module {
 public:
  Attention(const Scope& scope, const TransformerSpec& spec, bool has_lora)
      : Module(scope),
        qkv_(has_lora ? std::make_shared<LoraQkv>(scope.child("qkv"), spec.width, spec.lora_rank)
                      : dense(scope.child("qkv"), spec.width, 3 * spec.width)),
        projection_(dense(scope.child("proj"), spec.width, spec.width)),
        heads_(spec.heads),
        has_rope_(spec.has_rope),
        map_(scope.add_probe("map")) {}

  Layer for_some_tokens() const {
    auto copy = std::make_shared<Attention>(*this);
    copy->keeps_some_ = true;
    return copy;
  }

 private:
  Tensor forward(const Tensor& tokens, Pass& pass) const override {
    Tensor qkv = (*qkv_)(tokens, pass);
    if (has_rope_) qkv = rotated(qkv, pass.rotation, heads_);
    if (pass.watches(map_)) pass.keep(map_, attention_map(qkv, heads_));
    const Tensor mixed = F::attention(qkv, heads_);
    return (*projection_)(keeps_some_ ? kept_tokens(mixed, pass) : mixed, pass);
  }

  Layer qkv_;
  Layer projection_;
  int64_t heads_;
  bool has_rope_;
  size_t map_;
  bool keeps_some_ = false;
};

Tensor swiglu(const Tensor& input) {
  const Tensors halves = input.chunk(2, -1);
  return at::silu(halves[0]) * halves[1];
}

Layer feed_forward(const Scope& scope, const TransformerSpec& spec) {
  const int64_t hidden = spec.mlp_width > 0 ? spec.mlp_width : kMlpRatio * spec.width;
  return sequence(scope, {dense(scope.child("fc1"), spec.width, spec.is_gated ? 2 * hidden : hidden),
                          function(scope.child("act"), spec.is_gated ? swiglu : F::gelu),
                          dense(scope.child("fc2"), hidden, spec.width)});
}

class TransformerBlock : public Module {
 public:
  TransformerBlock(const Scope& scope, const TransformerSpec& spec, double drop_path, bool has_lora)
      : Module(scope),
        branches_{{{std::make_shared<LayerNorm>(scope.child("norm1"), spec.width, spec.type, spec.epsilon),
                    std::make_shared<Attention>(scope.child("attn"), spec, has_lora), layer_scale(scope, "ls1", spec)},
                   {std::make_shared<LayerNorm>(scope.child("norm2"), spec.width, spec.type, spec.epsilon),
                    feed_forward(scope.child("mlp"), spec), layer_scale(scope, "ls2", spec)}}},
        drop_path_(drop_path) {}

  Layer for_some_tokens() const {
    auto copy = std::make_shared<TransformerBlock>(*this);
    copy->branches_[0].body = dynamic_cast<const Attention&>(*branches_[0].body).for_some_tokens();
    copy->keeps_some_ = true;
    return copy;
  }

  // From now on, it may compute that block's first LayerNorm with its own last sum, and leave it as a companion.
  void precede(const TransformerBlock& next) { next_norm_ = next.branches_[0].norm; }

 private:
  struct Branch {
    std::shared_ptr<const LayerNorm> norm;
    Layer body;
    std::optional<Weight> scales;
  };

  // It is fused with the sum that follows it, and so has no activation.
  static std::optional<Weight> layer_scale(const Scope& block, const std::string& name, const TransformerSpec& spec) {
    if (spec.layer_scale == 0) return std::nullopt;
    return block.registry.add_parameter(block.child(name), "gamma", at::full({spec.width}, spec.layer_scale));
  }

  Tensor forward(const Tensor& input, Pass& pass) const override {
    Tensor gates;  // [images, branches]: 0 where an image skips the branch, and 1 on average
    if (drop_path_ > 0 && pass.is_training(id()))
      gates = pass.noise(id(), input.size(0), std::ssize(branches_)).ge(drop_path_) / (1 - drop_path_);
    if (gates.defined() && keeps_some_ && pass.kept_places.defined())
      gates = gates.index_select(0, pass.kept_places.floor_divide(input.size(1)));
    Tensor tokens = input;
    Tensor normed = pass.companion.take(input);
    for (int64_t i = 0; i < std::ssize(branches_); ++i) {
      const auto& [norm, body, scales] = branches_.at(i);
      const Tensor change = (*body)(normed.defined() ? std::exchange(normed, {}) : (*norm)(tokens, pass), pass);
      const Tensor kept = keeps_some_ && i == 0 ? kept_tokens(tokens, pass) : tokens;
      const Tensor gate = gates.defined() ? gates.select(1, i) : gates;
      const Tensor factors = scales ? pass.use(*scales) : Tensor();
      if (const auto& next = i == 0 ? branches_[1].norm : next_norm_; next && gpu::fits_layer_norm(kept)) {
        const Tensors results = next->after_sum(kept, change, gate, factors, pass);
        normed = results[0];
        tokens = results[1];
      } else {
        tokens = scales ? F::add_scaled_residual(kept, change, gate, factors) : F::add_residual(kept, change, gate);
      }
    }
    if (normed.defined()) pass.companion = {tokens, normed};
    return tokens;
  }

  std::array<Branch, 2> branches_;
  double drop_path_;
  bool keeps_some_ = false;
  std::shared_ptr<const LayerNorm> next_norm_;
};

}  // namespace

TransformerBlocks transformer_blocks(const Scope& scope, const TransformerSpec& spec) {
  std::vector<Layer> whole;
  std::vector<Layer> narrowing;
  std::shared_ptr<TransformerBlock> before;
  for (int64_t i = 0; i < spec.depth; ++i) {
    const Scope block_scope = scope.child(std::to_string(i));
    const double share = static_cast<double>(i) / static_cast<double>(std::max<int64_t>(spec.depth - 1, 1));
    const auto block =
        std::make_shared<TransformerBlock>(block_scope, spec, share * spec.drop_path, i < spec.lora_blocks);
    if (before && !spec.checkpointing) before->precede(*block);
    before = block;
    whole.push_back(checkpointed_if(spec.checkpointing, block_scope, block));
    narrowing.push_back(
        i + 1 < spec.depth ? whole.back() : checkpointed_if(spec.checkpointing, block_scope, block->for_some_tokens()));
  }
  return {sequence(scope, whole), sequence(scope, narrowing), whole.back()->id()};
}

Layer layer_norm(const Scope& scope, int64_t width, at::ScalarType type, double epsilon) {
  return std::make_shared<LayerNorm>(scope, width, type, epsilon);
}

Tensor patches_of(const Tensor& images, int64_t patch) {
  if (takes_untried_paths(images.device()) && !images.requires_grad())
    return gpu::unfold(images, patch, patch, 0).flatten(1, 2).narrow(2, 0, patch * patch * images.size(1));
  // [images, channels, rows, columns, patch, patch]
  const Tensor tiles = images.unfold(2, patch, patch).unfold(3, patch, patch);
  return tiles.permute({0, 2, 3, 4, 5, 1}).flatten(3).flatten(1, 2);
}

Tensor pick(const Tensor& rows, const Tensor& places) {
  return rows.gather(1, places.unsqueeze(2).expand({-1, -1, rows.size(2)}));
}

}  // namespace core
