// Keeps BatchNorm's running statistics alike on all ranks, where each normalises with its own rows.
#pragma once

#include "core/engine/base/registry.hpp"
#include "core/engine/parallel/collectives.hpp"

namespace core {

Tensors running_statistics_of(const Registry& registry);

// In one collective. A value on which the ranks agree stays as it is, to the bit.
void average_over_ranks(const Tensors& statistics, Collectives& collectives);

}  // namespace core
