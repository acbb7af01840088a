// The two graphs over a run's hooks, neither of which may have a cycle: who calls whom, and who runs before whom.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// A hook that is called while one of its own functions is under way would see itself half changed.
void refuse_circular_requirements(const Instances& instances, Problems& problems);

// A metric's writer comes before its readers, then `before` and `after` apply, then the order listed.
void put_in_order(Instances& instances, Problems& problems);

}  // namespace core
