// Whether weights fit a trunk.
#pragma once

#include "core/model/weights.hpp"

namespace core {

// The tensor that meets the pixels, whose second axis is the channels.
bool is_first_layer(const std::string& name);

// Refuses, naming every tensor that is missing, unexpected, or of another shape or type. But a classifier may be there;
// BatchNorm's counters, LoRA's factors and the mask token may be missing; `pos_embed` may be of another square of
// patches; and with the key `adapt_channels`, the first layer may be for other channels.
void check_weights(const Weights& weights, const Layout& layout, const Component& trunk);

}  // namespace core
