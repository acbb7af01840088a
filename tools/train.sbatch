#!/usr/bin/env bash
# Trains under Slurm with one rank for each task, and goes back into the queue whenever it has saved after a signal.
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=12 --time=4:00:00 train.sbatch CONFIG [FLAGS]
#
# ssl-run must be on the PATH, and the output folder on a disk that all nodes see. The signal comes five minutes before
# the time limit, which must be enough for one step and one checkpoint.
#SBATCH --job-name=ssl-run
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# scancel and preemption signal this script too, and it must stay until the ranks have saved. After those it is for Slurm
# to say whether the job runs again.
is_ended=false
trap 'is_ended=true' TERM
trap : USR1

# Without --kill-on-bad-exit=0, a site's default could kill rank 0 as soon as another rank has ended with 75.
srun --kill-on-bad-exit=0 ssl-run "$@"
status=$?
if ((status != 75)) || $is_ended; then exit "$status"; fi
scontrol requeue "$SLURM_JOB_ID"
