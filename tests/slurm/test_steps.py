"""What the tasks of a job step are given: a terminal, cores and GPUs."""

import contextlib
import json
import os
import pty
import shlex
import subprocess
from pathlib import Path

import pytest
from jobs import SLOWLY, TRAIN, Job

ONE_NODE = ["--nodes=1", "--ntasks=2"]
COMMAND = shlex.join(["ssl-run", *TRAIN, "--out", "out", "--no-rehearsal"])


def under_pty(cluster, words, typed=""):
    """Runs `srun --pty` with two tasks on a terminal, and gives what that shows."""
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    shown = bytearray()

    def look():
        with contextlib.suppress(BlockingIOError):
            while True:
                shown.extend(os.read(keyboard, 4096))
        return shown.decode()

    command = ["srun", *ONE_NODE, "--pty", *words]
    srun = subprocess.Popen(command, env=cluster.env, stdin=terminal, stdout=terminal, stderr=terminal)
    try:
        if typed:
            cluster.wait_until(lambda: "ready>" in look() or srun.poll() is not None)
            os.write(keyboard, f"{typed}; exit\n".encode())
        cluster.wait_until(lambda: look() is not None and srun.poll() is not None)
        assert srun.returncode == 0, look()
        return look()
    finally:
        srun.kill()
        srun.wait()
        os.close(keyboard)
        os.close(terminal)


def type_into_shell(cluster, command):
    return under_pty(cluster, ["env", "PS1=ready>", "bash", "--norc"], command)


def test_a_run_typed_into_an_srun_shell_is_one_rank(cluster):
    assert "so there is one rank" in type_into_shell(cluster, COMMAND)
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["status"], summary["ranks"]) == ("finished", 1)


@pytest.mark.parametrize("command", [f"{COMMAND} --ranks 2", f"srun --overlap {COMMAND}"], ids=["ranks", "srun"])
def test_an_srun_shell_can_start_ranks(cluster, is_as_unbroken, command):
    assert "so there is one rank" not in type_into_shell(cluster, command)
    assert is_as_unbroken()


def test_a_script_that_all_tasks_run_under_pty_makes_ranks(cluster, is_as_unbroken):
    under_pty(cluster, ["bash", "-c", f"{COMMAND}; exit"])
    assert is_as_unbroken()


# A step that is not told takes all 6 cores of the node.
def test_the_script_passes_cpus_per_task_to_srun(cluster):
    job = Job(cluster, [*ONE_NODE, "--cpus-per-task=2", "--exclusive"], flags=[*SLOWLY, "--no-rehearsal"])
    job.wait_for_a_step()
    assert " CPUs=4 " in cluster.run("scontrol", "show", "step", f"{job.id}.0")


def test_a_task_with_fewer_cores_than_it_asked_for_warns(cluster):
    core = min(os.sched_getaffinity(0))
    shown = cluster.run("srun", "--cpus-per-task=2", "taskset", "--cpu-list", core, "ssl-run", "check", "run.yaml")
    assert "the job has --cpus-per-task=2, and this task may use only 1 core" in shown


@pytest.mark.parametrize("option", ["--gpus-per-task=1", "--ntasks-per-gpu=1"])
def test_the_script_shows_each_rank_all_gpus_of_its_node(cluster, option):
    job = Job(cluster, [*ONE_NODE, option], flags=[*SLOWLY, "--no-rehearsal"])
    job.wait_for_a_step()
    assert [job.variables(rank)["CUDA_VISIBLE_DEVICES"] for rank in (0, 1)] == ["0,1", "0,1"]
    assert "Slurm hides" not in job.log()


@pytest.mark.parametrize(
    ("option", "binding"), [("--gpus-per-task=1", "per_task:1"), ("--ntasks-per-gpu=1", "single:1")]
)
def test_a_rank_that_sees_only_its_own_gpu_warns(cluster, option, binding):
    shown = cluster.run("srun", *ONE_NODE, option, "ssl-run", "check", "run.yaml")
    assert f"Slurm hides the other ranks' GPUs from each rank (--gpu-bind={binding})" in shown
