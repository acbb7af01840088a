#!/usr/bin/env bash
# Trains under Slurm with one rank for each task, and goes back into the queue when it has saved before the time limit.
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

# Slurm signals this script too when it ends the job, and the script must stay until the ranks have saved.
is_ended=false
trap 'is_ended=true' TERM
trap : USR1

# One task of an array has the whole array's number as its own.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
describe_job() { SLURM_TIME_FORMAT=%s scontrol --oneliner show job "$job"; }

# The time_limit hook reads this, and Slurm 22.05 does not set it.
if [[ $(describe_job) =~ \ EndTime=([0-9]+) ]]; then export SLURM_JOB_END_TIME=${BASH_REMATCH[1]}; fi

# The srun of Slurm 22.05 and 23.02 does not inherit --cpus-per-task.
[[ -z ${SLURM_CPUS_PER_TASK:-} ]] || export SRUN_CPUS_PER_TASK=${SRUN_CPUS_PER_TASK:-$SLURM_CPUS_PER_TASK}

# --gpus-per-task and --ntasks-per-gpu would hide each rank's GPU from the others, and NCCL needs to see them for
# peer-to-peer transfers. --gpu-bind=none is no cure: in 22.05 it unsets CUDA_VISIBLE_DEVICES, so that a rank could
# take the GPU of another job.
if [[ -z ${SLURM_GPU_BIND:-} ]]; then
  unset SLURM_GPUS_PER_TASK
  if [[ ${SLURM_NTASKS_PER_GPU:-} == 1 && -n ${SLURM_NTASKS:-} ]]; then
    unset SLURM_NTASKS_PER_GPU
    export SLURM_GPUS=${SLURM_GPUS:-$SLURM_NTASKS}
  fi
fi

# Without --kill-on-bad-exit=0, a site's default could kill rank 0 as soon as another rank has ended with 75.
srun --kill-on-bad-exit=0 ssl-run "$@"
status=$?
if ((status == 0)) || $is_ended; then exit "$status"; fi

# After a preemption or scancel it is for Slurm to say whether the job runs again. A preemption with a GraceTime signals
# only the ranks at first, and a job that ends within that time is not requeued even if the PreemptMode says so.
facts=$(describe_job)
if [[ $facts =~ \ PreemptTime=[0-9] ]]; then
  until $is_ended; do sleep 1; done
fi
if ((status != 75)) || $is_ended || [[ -n $facts && $facts != *' JobState=RUNNING '* ]]; then exit "$status"; fi
scontrol requeue "$job"
exit "$status"
