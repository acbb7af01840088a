#include "core/ranks/threads.hpp"

#include <sched.h>

#include <algorithm>

#include "core/config/keys.hpp"
#include "core/ranks/environment.hpp"
#include "core/ranks/rank_info.hpp"

namespace core {
namespace {

// 0 if it gives none.
int threads_in(const char* variable) {
  const double count = parse_number(launcher_variable(variable)).value_or(0);
  return count >= 1 && count <= 1024 ? static_cast<int>(count) : 0;
}

int share_of_cores(int local_ranks) {
  if (const int of_task = threads_in("SLURM_CPUS_PER_TASK"); of_task > 0) {
    // A batch script or a torchrun is one task, whose cores the ranks that it starts must share.
    const bool is_shared = is_started_by_torchrun() || find_rank_info(1).size == 1;
    return std::max(1, of_task / (is_shared ? local_ranks : 1));
  }
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(1, CPU_COUNT(&cores) / local_ranks) : 1;
}

}  // namespace

int available_threads(int local_ranks) {
  const int chosen = threads_in("OMP_NUM_THREADS");
  return chosen > 0 ? chosen : share_of_cores(local_ranks);
}

int cores_with_loader(int threads, int local_ranks) {
  const bool is_torchruns_choice = threads == 1 && is_started_by_torchrun() && threads_in("OMP_NUM_THREADS") == 1;
  return is_torchruns_choice ? share_of_cores(local_ranks) : threads;
}

}  // namespace core
