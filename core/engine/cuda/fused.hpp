// Differentiable operations on the kernels of kernels/. nn/functional.hpp describes each, and chooses between it and
// LibTorch's own. A tensor must fit the operation, as the `fits` function above it says.
#pragma once

#include "core/engine/base/tensor.hpp"
#include "core/engine/cuda/accelerator.hpp"

namespace core::gpu {

// Whether it is on a GPU that has the kernels, and that dimension, the innermost in memory, is a multiple of 8.
bool fits(const Tensor& tensor, int64_t dimension = -1);

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias);
Tensor gelu(const Tensor& input);
Tensor max_pool2d(const Tensor& images);

struct BatchNormCall {
  Tensor input;
  Tensor shortcut;  // may be undefined
  Tensor weight;
  Tensor bias;
  bool relu;
  int64_t groups;  // runs of rows, each of which has statistics of its own
  double epsilon;
  double momentum;
  Tensors running{};                                // the mean, the variance and the count, if they are to move
  std::function<void(const Tensor&)> all_reduce{};  // null for this rank's rows alone
};

// In training. With a shortcut the result comes twice: the gradients of the two are added on the way, which saves
// autograd's own pass over them.
Tensors batch_norm(const BatchNormCall& call);

struct LayerNormCall {
  Tensor tokens;
  Tensor change{};  // these three may be undefined
  Tensor gates{};
  Tensor scales{};
  Tensor weight;
  Tensor bias;
  at::ScalarType type;
  double epsilon;
};

// Gives the LayerNorm of tokens + gates * scales * change, and then that sum if there is a change.
bool fits_layer_norm(const Tensor& tokens);
Tensors layer_norm(const LayerNormCall& call);

bool fits_attention(const Tensor& qkv, int64_t heads);
Tensor attention(const Tensor& qkv, int64_t heads);

// ---- On matrices of float32 ----

// The product is made in bf16, and given in float32.
Tensor bf16_logits(const Tensor& units, const Tensor& weight);

void softmax_in_place(const Tensor& scores, const Tensor& shifts, double temperature);

// Gives each row's loss, and writes their gradient, times the weights if there are any. `slopes` may be the scores.
Tensor cross_entropy(const Tensor& scores, const Tensor& targets, const Tensor& weights, double temperature,
                     const Tensor& slopes);

Tensor normalize(const Tensor& rows, double least_length);

// Along the last dimension, of any number. The targets get no gradient.
Tensor squared_errors(const Tensor& predictions, const Tensor& targets, double epsilon);

// ---- Outside the graph ----

// Channels-last images to [images, rows, columns, kernel * kernel * channels], with zeros up to a multiple of 8.
Tensor unfold(const Tensor& images, int64_t kernel, int64_t stride, int64_t padding);

// Filters to the matrix for such rows. Autograd passes through it.
Tensor unfolded_weight(const Tensor& weight);

// (byte - mean) / deviation, on channels-last images.
bool fits_bytes(const Tensor& images);
Tensor from_bytes(const Tensor& images, std::span<const float> mean, std::span<const float> deviation,
                  at::ScalarType type);

}  // namespace core::gpu
