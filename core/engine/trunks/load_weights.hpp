// From weights in a file to a trunk in the registry.
#pragma once

#include "core/engine/nn/module.hpp"
#include "core/model/weights.hpp"

namespace core {

// The shapes of all that the registry holds within the module, under their names there.
Layout layout_in(const Scope& trunk);

// Refuses weights that do not fit, as `check_weights` says, or that are not finite.
void load_weights(const Weights& weights, const Component& config, const Scope& trunk);

}  // namespace core
