// BatchNorm, with PyTorch's names and constants. Its batch is that of all ranks together, unless
// train.sync_batch_norm is false.
#pragma once

#include "core/engine/nn/module.hpp"

namespace core {

// What scales and shifts the result.
enum class Gain {
  kOne,   // parameters that start at 1 and 0
  kZero,  // both start at 0, as at the end of a residual branch
  kNone,  // no parameters
};

// For images or [images, channels]. With a ReLU it is two modules, computed as one.
Layer batch_norm(const Scope& scope, int64_t channels, Gain gain = Gain::kOne);
Layer batch_norm_relu(const Scope& norm, const Scope& relu, int64_t channels);

// The end of a residual block, also computed as one: ReLU(BatchNorm(input) + shortcut). On a GPU it leaves a
// companion in the pass: the same values, for the next block's shortcut to start from.
using ResidualJoin = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& shortcut, Pass& pass)>;
ResidualJoin batch_norm_sum_relu(const Scope& norm, const Scope& relu, int64_t channels, Gain gain);

}  // namespace core
