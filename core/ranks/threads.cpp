#include "core/ranks/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "core/config/keys.hpp"
#include "core/ranks/rank_info.hpp"

namespace core {

int available_threads(int local_ranks) {
  for (const char* variable : {"OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"}) {
    const char* chosen = std::getenv(variable);
    const double count = parse_number(chosen != nullptr ? chosen : "").value_or(0);
    // A batch script is one task, whose cores the ranks that it starts itself must share.
    const bool is_shared = variable[0] == 'S' && find_rank_info(1).size == 1;
    if (count >= 1 && count <= 1024) return std::max(1, static_cast<int>(count) / (is_shared ? local_ranks : 1));
  }
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(1, CPU_COUNT(&cores) / local_ranks) : 1;
}

}  // namespace core
