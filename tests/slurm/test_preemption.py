"""Whether a preempted job runs again is the partition's choice, with a GraceTime and without."""

import pytest
from jobs import Job

TWO_NODES = ["--nodes=2", "--ntasks-per-node=1"]


def preempted_job(cluster, partition):
    job = Job(cluster, [*TWO_NODES, f"--partition={partition}"])
    job.wait_for_a_step()
    cluster.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=urgent.log", "--wrap=true")
    return job


@pytest.mark.parametrize("partition", ["requeue", "requeue-grace"])
def test_a_preempted_job_saves_and_is_requeued(cluster, is_as_unbroken, partition):
    preempted_job(cluster, partition).finish_after_requeue()
    assert is_as_unbroken()


@pytest.mark.parametrize("partition", ["cancel", "cancel-grace"])
def test_a_preempted_job_saves_and_stays_cancelled(cluster, is_as_unbroken, partition):
    job = preempted_job(cluster, partition)
    assert job.wait_for_end() == "PREEMPTED", job.log()
    job.finish_in_new_job(TWO_NODES)
    assert is_as_unbroken()
