// Which hooks run on which ranks, and what a hook on the first alone cannot have.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// For hooks that are linked. What a manifest declares is checked on one rank too, so that its author hears of it.
void check_ranks(const Instances& instances, int ranks, Problems& problems);

Instances on_rank(Instances instances, int rank);

}  // namespace core
