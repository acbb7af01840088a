// Layers, with PyTorch's names for their tensors and its distributions for their first values.
#pragma once

#include "core/engine/batch_norm.hpp"

namespace core {

Layer sequence(const Scope& scope, std::vector<Layer> layers);

// These two have no bias. The convolution's kernel is odd, and it pads by half of it.
Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride);
Layer linear(const Scope& scope, int64_t inputs, int64_t outputs);

// Images to [images, channels].
Layer average_pool(const Scope& scope);

}  // namespace core
