// Layers, with PyTorch's names for their tensors.
#pragma once

#include "core/engine/nn/batch_norm.hpp"

namespace core {

// The variance of a weight's first values, which are uniform.
enum class Init {
  kFanIn,   // PyTorch's default: 1 / (3 fan in), for the bias too
  kFanOut,  // He's, as in torchvision's ResNets: 2 / fan out
  kXavier,  // 2 / (fan in + fan out), with a bias of zero
};

enum class Bias { kNo, kYes };

// Uniform from -bound to bound, from the registry's generator.
at::Tensor draw(const Scope& scope, const std::vector<int64_t>& shape, double bound);

Layer sequence(const Scope& scope, std::vector<Layer> layers);

// A module without weights.
Layer function(const Scope& scope, at::Tensor (*compute)(const at::Tensor&));

// It has no bias. Its kernel is odd, and it pads by half of it.
Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride,
                  Init init = Init::kFanIn);
Layer linear(const Scope& scope, int64_t inputs, int64_t outputs, Bias bias = Bias::kNo, Init init = Init::kFanIn);

Layer relu(const Scope& scope);
Layer gelu(const Scope& scope);

// 3x3, with a stride of 2.
Layer max_pool(const Scope& scope);

// Images to [images, channels].
Layer average_pool(const Scope& scope);

// Keeps only the layer's input, and runs the layer again in the backward pass, if `wanted`. `scope` is the layer's own.
Layer checkpointed_if(bool wanted, const Scope& scope, Layer layer);

}  // namespace core
