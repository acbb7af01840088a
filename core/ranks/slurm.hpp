// What Slurm has given this process beside its rank: a terminal, cores and GPUs.
#pragma once

#include "core/base/text.hpp"

namespace core {

// Whether a user typed this command into the shell of `srun --pty`. It then has the variables of the step's first task,
// but the step's other tasks do not run it.
bool is_typed_into_srun_shell();

// Which of the `gpus` that this process sees is its own; past the last if it has none. Refuses a step whose tasks share
// GPUs.
int gpu_of_rank(int local_rank, int gpus);

// Warnings about how the job step was started.
Names doubts_about_slurm(int local_ranks, bool may_use_gpus);

}  // namespace core
