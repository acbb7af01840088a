// Layers, with PyTorch's names for their tensors and its distributions for their first values.
#pragma once

#include "core/engine/module.hpp"

namespace core {

Layer sequence(const Scope& scope, std::vector<Layer> layers);

// These two have no bias. The convolution's kernel is odd, and it pads by half of it.
Layer convolution(const Scope& scope, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride);
Layer linear(const Scope& scope, int64_t inputs, int64_t outputs);

// For images or [images, channels]. With a ReLU it is two modules, computed as one.
Layer batch_norm(const Scope& scope, int64_t channels);
Layer batch_norm_relu(const Scope& norm, const Scope& relu, int64_t channels);

// Images to [images, channels].
Layer average_pool(const Scope& scope);

}  // namespace core
