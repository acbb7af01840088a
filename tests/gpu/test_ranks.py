"""Two ranks over NCCL, held to one process on the CPU.

NCCL lets no two ranks of one host share a GPU. So where there is only one, each rank is told that it has a host of its
own, and they talk over loopback sockets. SSLRUN_TEST_GPU=cpu runs the same tests over Gloo.
"""

import functools
import json
import os
import resource
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

DEVICE = os.environ.get("SSLRUN_TEST_GPU", "cuda")
SECONDS = 60  # for all that one test starts

# The ViT's head is large enough to be sharded in several blocks, so that some are prefetched.
MODELS = {
    "resnet": ["trunk={name: resnet18, width: 4, small_stem: true}", "method={hidden_size: 16, output_size: 8}"],
    "vit": [
        "trunk={name: vit_tiny, patch_size: 8, width: 32, depth: 2, heads: 2}",
        "method={hidden_size: 1500, output_size: 1500, batch_norm: false}",
    ],
}
CONFIG = """
data: {train: images.npy, image_size: 32, workers: 1}
train: {epochs: 100000, max_steps: 3, batch_size: 16, precision: fp32, threads: 1}
optimizer: {name: sgd, lr: 0.002}
eval: off
"""
ENDLESS = [*MODELS["resnet"], "train.max_steps=100000", "plugins.checkpoint={every_steps: 5, every_epochs: 0}"]


@functools.cache
def gpus():
    """As CUDA_VISIBLE_DEVICES would name them."""
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=20).stdout
    except FileNotFoundError:
        return []
    present = [str(index) for index in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return present if visible is None or not present else [name for name in visible.split(",") if name]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def variables_of(rank, port):
    variables = {"WORLD_SIZE": 2, "RANK": rank, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    variables |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1, "NCCL_DEBUG": "WARN"}
    # As torchrun sets it. c10d would then end the process at NCCL's first error.
    variables |= {"TORCH_NCCL_ASYNC_ERROR_HANDLING": 1}
    if DEVICE == "cuda" and len(gpus()) > 1:
        return variables | {"LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": 2}
    # Two hosts cannot share one GPU by NVLink either.
    variables |= {"NCCL_HOSTID": f"host{rank}", "NCCL_MNNVL_ENABLE": 0, "NCCL_NVLS_ENABLE": 0}
    return variables | {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}


class Job:
    """The processes of one test, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.deadline = time.monotonic() + SECONDS
        self.processes = {}
        (folder / "run.yaml").write_text(CONFIG)
        patterns = np.random.default_rng(0).integers(0, 256, (48, 5, 5, 3), dtype=np.uint8)
        images = np.stack([Image.fromarray(pattern).resize((40, 40)) for pattern in patterns])
        # As floats, a GPU gets the very views that a CPU gets.
        np.save(folder / "images.npy", (images / 255).astype(np.float32))

    def start(self, name, out, settings, variables, rehearse=False):
        command = [Path(os.environ["SSLRUN_BUILD"]).resolve() / "bin/ssl-run", "run.yaml", "--out", out]
        command += [] if rehearse else ["--no-rehearsal"]
        command += [word for setting in settings for word in ("--set", setting)]
        variables = {key: str(value) for key, value in variables.items()}
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | variables, stdout=log, stderr=subprocess.STDOUT
            )

    def start_reference(self, settings):
        self.start("cpu", "cpu", [*settings, "train.device=cpu"], {})

    def start_ranks(self, settings, rehearse=False):
        port = free_port()
        for rank in (0, 1):
            self.start(
                f"rank{rank}", "ranks", [*settings, f"train.device={DEVICE}"], variables_of(rank, port), rehearse
            )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def logs(self):
        return "".join(
            f"\n---- {name}, status {process.poll()}\n{self.log(name)[-3000:]}"
            for name, process in self.processes.items()
        )

    def wait_until(self, is_true, what):
        while not is_true():
            assert time.monotonic() < self.deadline, f"waited in vain for {what}{self.logs()}"
            time.sleep(0.02)

    def expect_statuses(self, **statuses):
        self.wait_until(lambda: all(self.processes[name].poll() is not None for name in statuses), "the end")
        assert {name: self.processes[name].returncode for name in statuses} == statuses, self.logs()

    def wait_for_checkpoint(self):
        def has_ended():
            return any(process.poll() is not None for process in self.processes.values())

        self.wait_until(lambda: (self.folder / "ranks/checkpoints/last").exists() or has_ended(), "a checkpoint")
        assert not has_ended(), self.logs()

    def saved(self, out, file):
        return load_file(self.folder / out / "checkpoints/last" / f"{file}.safetensors")

    def losses(self, out):
        lines = [json.loads(line) for line in (self.folder / out / "metrics.jsonl").read_text().splitlines()]
        return [line["loss"] for line in lines if "loss" in line]

    def error_of(self, file, part):
        """Of all the tensors with that in their name, as one vector, relative to the CPU's."""
        found, expected = self.saved("ranks", file), self.saved("cpu", file)
        assert found.keys() == expected.keys()
        names = [name for name in expected if part in name]
        assert names, list(expected)
        found, expected = (np.concatenate([each[name].ravel() for name in names]) for each in (found, expected))
        return np.linalg.norm(found - expected) / np.linalg.norm(expected)

    def expect_same_training(self):
        self.expect_statuses(cpu=0, rank0=0, rank1=0)
        assert DEVICE == "cpu" or "a GPU each" in self.log("rank0"), self.logs()
        assert len(self.losses("cpu")) == 3
        assert self.losses("ranks") == pytest.approx(self.losses("cpu"), rel=2e-3)
        assert self.error_of("model", "parameters.") < 1e-3
        # SGD's momentum is a sum of gradients. One ReLU that rounds the other way moves it by a percent or so.
        assert self.error_of("optimizer", ".weight") < 0.05

    def expect_orderly_failure(self, reason):
        """A rank that the watchdog had to end leaves a summary with little but the reason."""
        assert reason in self.log("rank0"), self.logs()
        summary = json.loads((self.folder / "ranks/summary.json").read_text())
        assert summary["status"] == "failed" and reason in summary["reason"], self.logs()
        assert "history" in summary, f"rank 0 was stuck, and ran no on_error{self.logs()}"
        assert all(np.isfinite(tensor).all() for tensor in self.saved("ranks", "model").values())


@pytest.fixture
def job(tmp_path):
    if DEVICE == "cuda" and not gpus():
        pytest.skip("there is no GPU")
    job = Job(tmp_path)
    yield job
    for process in job.processes.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("parallel", ["replicate", "shard"])
@pytest.mark.parametrize("model", MODELS)
def test_two_ranks_train_as_one_cpu_does(job, model, parallel):
    job.start_reference(MODELS[model])
    job.start_ranks([*MODELS[model], f"train.parallel={parallel}"], rehearse=(model, parallel) == ("vit", "replicate"))
    job.expect_same_training()
    if model == "resnet":
        assert job.error_of("model", "running_") < 1e-3


def test_ranks_that_normalise_alone_train_as_micro_batches_do(job):
    job.start_reference([*MODELS["resnet"], "train.accumulate=2"])
    job.start_ranks([*MODELS["resnet"], "train.sync_batch_norm=false"])
    job.expect_same_training()


def test_a_rank_that_is_killed_ends_the_other(job):
    job.start_ranks(ENDLESS)
    job.wait_for_checkpoint()
    job.processes["rank1"].kill()
    job.expect_statuses(rank0=1)
    job.expect_orderly_failure("rank 1 does not answer")


def test_a_rank_that_fails_by_itself_ends_the_other(job):
    job.start_ranks(ENDLESS)
    job.wait_for_checkpoint()
    # As on a full disk. The log and the summary still fit, but no checkpoint does.
    resource.prlimit(job.processes["rank0"].pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    job.expect_statuses(rank0=1, rank1=1)
    job.expect_orderly_failure("cannot write")
    assert "on rank 0: cannot write" in job.log("rank1"), job.logs()
