// The arguments of host.add_loss, checked.
#pragma once

#include "core/hooks/runtime/runtime.hpp"

namespace core {

struct LossTerm {
  size_t id;
  double value;
  std::vector<float> gradient;
};

// Throws std::runtime_error for a term that cannot be added.
LossTerm read_loss_term(const Runtime& runtime, bool in_on_loss, Arguments arguments);

}  // namespace core
