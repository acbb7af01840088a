"""A small run, and jobs that train it by the shipped script."""

import json
import os
import random
import re
import struct
from pathlib import Path

BUILD = Path(os.environ["SSLRUN_BUILD"])

RUN = """\
data: {train: images-idx3-ubyte, workers: 1}
method: {name: simclr, hidden_size: 16, output_size: 8}
trunk: {name: convnet, widths: [4, 4, 8, 8]}
train: {epochs: 2, batch_size: 8, precision: fp32, threads: 1}
"""

# The hook logs each rank's events.
TRAIN = ["run.yaml", "--plugins", str(BUILD / "tests/hook-files/on_rank.so")]

# The first attempt sleeps after each step, and so lasts for minutes. Later ones do not.
SLOWLY = ["--set", "plugins.on_rank.cues=[on_step -1 -1 nap]"]


def write_run(folder):
    (folder / "run.yaml").write_text(RUN)
    (folder / "images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, 256, 12, 12) + random.Random(0).randbytes(256 * 144)
    )


def result_of(out):
    assert json.loads((out / "summary.json").read_text())["status"] == "finished"
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    files = {name: (out / f"checkpoints/last/{name}.safetensors").read_bytes() for name in ("model", "optimizer")}
    return {"losses": [line["loss"] for line in lines if "loss" in line], **files}


class Job:
    def __init__(self, cluster, options, flags=SLOWLY, out="out"):
        self.cluster = cluster
        self.out = Path(out)
        self.log_file = Path(f"{out}.log")
        options = ["--parsable", "--time=60", f"--output={self.log_file}", *options]
        self.id = cluster.run(
            "sbatch", *options, BUILD / "share/sslrun/train.sbatch", *TRAIN, "--out", out, *flags
        ).strip()

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def fact(self, name):
        return re.search(rf"\b{name}=(\S+)", self.cluster.run("scontrol", "show", "job", self.id))[1]

    def update(self, *facts):
        self.cluster.run("scontrol", "update", f"JobId={self.id}", *facts)

    def events(self, rank):
        file = self.out / f"events-{rank}.txt"
        return file.read_text() if file.exists() else ""

    def wait_for_a_step(self):
        def has_stepped():
            assert self.fact("JobState") in ("PENDING", "RUNNING"), self.log()
            return all("on_step" in self.events(rank) for rank in (0, 1))

        self.cluster.wait_until(has_stepped)

    def wait_for_end(self, restarts=0):
        """Gives its state once the attempt after so many restarts is over, which is PENDING after a requeue."""

        def state():
            is_requeued = int(self.fact("Restarts")) > restarts
            now = self.fact("JobState")
            # A running job shows as SIGNALING while a signal is on its way to its steps.
            is_going = now in ("RUNNING", "SIGNALING", "COMPLETING")
            return (is_requeued if now == "PENDING" else not is_going) and now

        return self.cluster.wait_until(state)

    def finish_after_requeue(self):
        state = self.wait_for_end()
        assert state == "PENDING", f"{state}\n{self.log()}"
        self.expect_saved()
        # Slurm would hold it for two minutes. It cannot start one in the second in which it ended.
        self.update("StartTime=now+3", "TimeLimit=60")
        assert self.wait_for_end(restarts=1) == "COMPLETED", self.log()
        self.expect_resumed()

    def finish_in_new_job(self, options):
        self.expect_saved()
        assert self.fact("Restarts") == "0"
        assert Job(self.cluster, options).wait_for_end() == "COMPLETED", self.log()
        self.expect_resumed()

    def expect_saved(self):
        assert json.loads((self.out / "summary.json").read_text())["status"] == "interrupted", self.log()

    def expect_resumed(self):
        """No step is lost."""
        step = re.search(r"interrupted after step (\d+)", self.log())[1]
        assert f"resuming after step {step} " in self.log()

    def variables(self, rank):
        process = re.search(r"on_start \d+ (\d+)", self.events(rank))[1]
        return dict(each.split("=", 1) for each in Path(f"/proc/{process}/environ").read_text().split("\0") if each)
