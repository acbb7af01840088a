// Builds the trunk, method or optimizer that a config names. core/config/components.inc lists them.
#pragma once

#include "core/engine/methods/method.hpp"
#include "core/engine/optim/optimizer.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

// With `reads_weights`, it starts from those that its keys name.
Trunk build_trunk(const Component& trunk, const Scope& scope, const TrunkInput& input, bool reads_weights);

// Throws std::logic_error if the modules that it makes are not those of its spec.
std::unique_ptr<Method> build_method(const Component& method, const Scope& head, const Trunk& trunk, const Task& task);

// The registry and the collectives must outlive it.
std::unique_ptr<Optimizer> build_optimizer(const Component& optimizer, const Registry& registry,
                                           Collectives& collectives);

}  // namespace core
