#include "core/ranks/slurm.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include "core/base/problems.hpp"
#include "core/ranks/environment.hpp"

namespace core {
namespace {

bool has_terminal() {
  const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (terminal >= 0) close(terminal);
  return terminal >= 0;
}

bool are_ranks_tasks() {
  return launcher_count("SLURM_STEP_NUM_TASKS") > 1 && !is_started_by_torchrun() && !is_typed_into_srun_shell();
}

// As --gpu-bind takes it, or empty if each task sees all GPUs of its node. Only SLURMD_TRES_BIND tells of a flag that
// was given to srun and not to sbatch; it is not documented, so the others stand in for it.
std::string gpu_binding() {
  if (!are_ranks_tasks()) return "";
  const std::string resources = launcher_variable("SLURMD_TRES_BIND");
  const size_t at = resources.find("gpu:");
  std::string binding = at == std::string::npos ? launcher_variable("SLURM_GPU_BIND") : resources.substr(at + 4);
  for (const auto& [name, kind] :
       {std::pair{"SLURM_GPUS_PER_TASK", "per_task:"}, {"SLURM_NTASKS_PER_GPU", "single:"}}) {
    if (binding.empty() && !launcher_variable(name).empty()) binding = kind + launcher_variable(name);
  }
  if (binding.starts_with("verbose,")) binding.erase(0, binding.find(',') + 1);
  return binding.starts_with("none") ? "" : binding;
}

}  // namespace

// The variable is also inherited by the steps that such a shell starts, whose tasks have no terminal. And a script that
// all tasks run under --pty leaves its commands in its own process group, where an interactive shell gives each a new
// one.
bool is_typed_into_srun_shell() {
  return !launcher_variable("SLURM_PTY_PORT").empty() && getpgrp() != getsid(0) && has_terminal();
}

int gpu_of_rank(int local_rank, int gpus) {
  const std::string binding = gpu_binding();
  if (binding.empty() || gpus == 0) return local_rank;
  constexpr std::string_view kShared = "single:";
  const long tasks = binding.starts_with(kShared) ? std::strtol(&binding[kShared.size()], nullptr, 10) : 1;
  if (tasks > 1) {
    throw Refusal(Problem{fmt::format("Slurm gives {} tasks each GPU, expected 1: NCCL lets no ranks share one", tasks),
                          "start the job with --ntasks-per-gpu=1"});
  }
  return local_rank % gpus;
}

Names doubts_about_slurm(int local_ranks, bool may_use_gpus) {
  Names doubts;
  const long tasks = launcher_count("SLURM_STEP_NUM_TASKS");
  if (tasks > 1 && local_ranks == 1 && launcher_variable("WORLD_SIZE").empty() && is_typed_into_srun_shell()) {
    doubts.push_back(
        fmt::format("this shell is one of the {} tasks of srun --pty, and the others do not run its commands, so there "
                    "is one rank; for more, add --ranks, or put `srun --overlap` before the command",
                    tasks));
  }
  cpu_set_t cores;
  const long asked = launcher_count("SLURM_CPUS_PER_TASK");
  if (tasks > 0 && sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < asked &&
      !is_started_by_torchrun()) {
    doubts.push_back(fmt::format(
        "the job has --cpus-per-task={0}, and this task may use only {1}; the srun of Slurm 22.05 and 23.02 "
        "does not inherit that flag, so give it --cpus-per-task={0} too",
        asked, counted(CPU_COUNT(&cores), "core")));
  }
  if (const std::string binding = gpu_binding(); may_use_gpus && local_ranks > 1 && !binding.empty()) {
    doubts.push_back(
        fmt::format("Slurm hides the other ranks' GPUs from each rank (--gpu-bind={}), which can make NCCL fail, or go "
                    "without peer-to-peer transfers; ask for --gpus-per-node instead, or use train.sbatch",
                    printable(binding)));
  }
  return doubts;
}

}  // namespace core
