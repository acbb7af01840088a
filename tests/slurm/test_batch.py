"""train.sbatch, and the ways in which a job of it is stopped."""

from jobs import SLOWLY, Job

ONE_NODE = ["--nodes=1", "--ntasks=2"]
TWO_NODES = ["--nodes=2", "--ntasks-per-node=1"]


def test_two_tasks_train_as_two_ranks(cluster, is_as_unbroken):
    job = Job(cluster, ONE_NODE, flags=[])
    assert job.wait_for_end() == "COMPLETED", job.log()
    assert "2 replicated ranks" in job.log()
    assert job.fact("Restarts") == "0"
    assert is_as_unbroken()


def test_the_signal_before_the_time_limit_saves_and_requeues(cluster, is_as_unbroken):
    job = Job(cluster, TWO_NODES)
    job.wait_for_a_step()
    job.update("TimeLimit=5")
    job.finish_after_requeue()
    assert "SIGUSR1" in job.log()
    assert is_as_unbroken()


def test_the_time_limit_hook_knows_when_the_job_ends(cluster, is_as_unbroken):
    hook = ["--plugins", "time_limit", "--set", "plugins.time_limit.margin=30m"]
    job = Job(cluster, [*ONE_NODE, "--time=20", "--array=7"], flags=hook)
    job.finish_after_requeue()
    assert "the time limit is near" in job.log()
    assert is_as_unbroken()


def test_a_requeue_saves_and_resumes(cluster, is_as_unbroken):
    job = Job(cluster, TWO_NODES, flags=[*SLOWLY, "--overwrite"])
    job.wait_for_a_step()
    cluster.run("scontrol", "requeue", job.id)
    job.finish_after_requeue()
    assert is_as_unbroken()


def test_scancel_saves_and_does_not_requeue(cluster, is_as_unbroken):
    job = Job(cluster, TWO_NODES)
    job.wait_for_a_step()
    cluster.run("scancel", job.id)
    assert job.wait_for_end() == "CANCELLED", job.log()
    job.finish_in_new_job(ONE_NODE)
    assert is_as_unbroken()


def test_a_refusal_fails_the_job(cluster):
    job = Job(cluster, TWO_NODES, flags=["--set", "data.train=missing"])
    assert job.wait_for_end() == "FAILED", job.log()
    assert job.fact("ExitCode") == "2:0"
