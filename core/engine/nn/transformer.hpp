// The parts that a vision transformer and MAE's decoder share, with timm's names. Tokens are [images, tokens, width].
//
// Between blocks they stay in float32, as under PyTorch's autocast, since a sum of many branches loses their small
// parts in 16 bits. Each LayerNorm gives the type that the layers after it compute in.
#pragma once

#include "core/engine/base/tensor.hpp"
#include "core/engine/nn/module.hpp"

namespace core {

struct TransformerSpec {
  int64_t width;
  int64_t depth;
  int64_t heads;
  at::ScalarType type;
  double drop_path = 0;  // of the last block; it rises evenly from 0 at the first
  bool checkpointing = false;
  int64_t mlp_width = 0;  // 0 for four times the width
  bool is_gated = false;  // SwiGLU
  double layer_scale = 0;
  double epsilon = 1e-6;
  bool has_rope = false;  // by the pass's `rotation`
  int64_t lora_rank = 0;
  int64_t lora_blocks = 0;
};

struct TransformerBlocks {
  Layer all_tokens;

  // The same modules, giving [some, 1, width]. After its attention the last block computes only the class tokens, or
  // those that the pass's `kept_places` names.
  Layer some_tokens;
  size_t last;  // that block's id
};

TransformerBlocks transformer_blocks(const Scope& scope, const TransformerSpec& spec);
Layer layer_norm(const Scope& scope, int64_t width, at::ScalarType type, double epsilon = 1e-6);

// Images to [images, patches, patch * patch * channels], row by row. Pixels that fill no patch are left out.
Tensor patches_of(const Tensor& images, int64_t patch);

// From [images, all, size], the rows that [images, some] names.
Tensor pick(const Tensor& rows, const Tensor& places);

}  // namespace core
