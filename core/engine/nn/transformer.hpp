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
};

struct TransformerBlocks {
  Layer all_tokens;

  // The same modules, giving [images, 1, width]. After its attention the last block computes the class token alone.
  Layer class_token;
  size_t last;  // that block's id
};

TransformerBlocks transformer_blocks(const Scope& scope, const TransformerSpec& spec);
Layer layer_norm(const Scope& scope, int64_t width, at::ScalarType type);

// Images to [images, patches, patch * patch * channels], row by row. Pixels that fill no patch are left out.
Tensor patches_of(const Tensor& images, int64_t patch);

// [1, 1 + side * side, width] in float32: zeros for the class token, and then sines and cosines of each patch's
// column and row.
Tensor wave_positions(int64_t side, int64_t width, at::Device device);

// Such a table for another side, as timm resamples it: bicubic and antialiased.
Tensor resized_positions(const Tensor& positions, int64_t side);

}  // namespace core
