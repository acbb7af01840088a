#pragma once

#include <cstdint>

namespace core {

// False only where it is certain that this process cannot hold so many bytes more: by its rlimits, its cgroup's limit,
// or the machine's memory and swap.
bool can_allocate(int64_t bytes);

}  // namespace core
