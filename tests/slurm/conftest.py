import subprocess
from pathlib import Path

import pytest
from cluster import Cluster
from jobs import BUILD, TRAIN, result_of, write_run


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    cluster = Cluster()
    home = str(tmp_path_factory.mktemp("home"))
    cluster.env.update(PATH=f"{BUILD}/bin:{cluster.env['PATH']}", HOME=home, SSLRUN_HOME=home)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(running_cluster, tmp_path, monkeypatch):
    """It has no job, and the working folder has the run's config and data."""
    write_run(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield running_cluster
    # Shown if the test has failed.
    print(running_cluster.last_logs())
    running_cluster.end_all_jobs()


@pytest.fixture(scope="session")
def is_as_unbroken(running_cluster, tmp_path_factory):
    """Whether `out` has the losses, weights and optimizer state of two ranks that ran without Slurm, bit for bit."""
    folder = tmp_path_factory.mktemp("unbroken")
    write_run(folder)
    command = ["ssl-run", *TRAIN, "--out", "out", "--ranks", "2", "--no-rehearsal"]
    subprocess.run(command, cwd=folder, env=running_cluster.env, check=True)
    expected = result_of(folder / "out")
    assert len(expected["losses"]) == 64
    return lambda: result_of(Path("out")) == expected
