"""Tiny runs of the real program on a GPU, and ways to compare what they leave.

With SSLRUN_TEST_GPU=cpu, the CPU stands in for the GPU, with other kernels so that it rounds differently. That tries
the tests themselves.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("SSLRUN_BUILD", HERE.parent.parent / "build-cuda"))
GPU = os.environ.get("SSLRUN_TEST_GPU", "cuda")
STEPS_IN_AN_EPOCH = 4
BATCH = 16

CONVNET = {"name": "convnet", "widths": [8, 16, 16, 32]}
RESNET = {"name": "resnet18", "width": 8, "small_stem": True}
VIT = {"name": "vit_tiny", "patch_size": 4, "width": 64, "depth": 2, "heads": 2, "drop_path": 0.2}
# A ReLU whose input is within rounding of zero passes its gradient on one device and not on the other.
SMOOTH, WITH_RELUS = 2e-3, 2e-2

HEAD = {"hidden_size": 32, "output_size": 16}
METHODS = {
    "simclr": (HEAD, CONVNET),
    "moco": ({**HEAD, "queue_size": 40}, CONVNET),
    "byol": ({**HEAD, "predictor_size": 24}, CONVNET),
    "simsiam": ({**HEAD, "predictor_size": 24}, CONVNET),
    "swav": ({**HEAD, "prototypes": 24, "queue_size": 32}, CONVNET),
    "dino": ({**HEAD, "prototypes": 64, "batch_norm": False}, VIT),
    "barlow_twins": (HEAD, CONVNET),
    "vicreg": (HEAD, CONVNET),
    "mae": ({"decoder_width": 32, "decoder_depth": 1, "decoder_heads": 1}, VIT),
    "dinov2": ({**HEAD, "prototypes": 64}, {**VIT, "layer_scale": 0.5, "registers": 2}),
    "ibot": ({**HEAD, "prototypes": 64}, VIT),
    "distill": ({"teacher": {**VIT, "width": 32, "heads": 1, "depth": 1, "drop_path": 0}}, CONVNET),
    "lejepa": ({**HEAD, "slices": 16}, CONVNET),
    "ijepa": ({"predictor_width": 32, "predictor_depth": 1, "predictor_heads": 1}, {**VIT, "pool": "mean"}),
    "moco_v3": ({**HEAD, "predictor_size": 24}, CONVNET),
    "nnclr": ({**HEAD, "predictor_size": 24, "queue_size": 40}, CONVNET),
    "deepcluster_v2": ({**HEAD, "prototypes": 8}, CONVNET),
    "supervised": ({}, CONVNET),
}

needs_cuda = pytest.mark.skipif(GPU != "cuda", reason="the CPU cannot stand in here")


def gpu_mebibytes():
    """The memory of each GPU."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    done = subprocess.run(query, capture_output=True, text=True)
    return [int(word) for word in done.stdout.split()] if done.returncode == 0 else []


def merged(base, changes):
    """A component that is given by name replaces the one before."""
    result = dict(base)
    for key, value in changes.items():
        is_merged = isinstance(value, dict) and isinstance(base.get(key), dict) and "name" not in value
        result[key] = merged(base[key], value) if is_merged else value
    return result


def model(method, trunk=None, **keys):
    """The sections `method` and `trunk`."""
    usual_keys, usual_trunk = METHODS[method]
    return {"method": {"name": method, **usual_keys, **keys}, "trunk": trunk or usual_trunk}


def write_images(folder):
    """Waves whose direction is the class, with noise. As floats, a GPU gets the very views that a CPU gets."""
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:20, :20]
    for name, count in (("train", STEPS_IN_AN_EPOCH * BATCH), ("test", 40)):
        labels = np.arange(count) % 4
        angles = labels[:, None, None, None] * np.pi / 4
        phases = random.uniform(0, 6, (count, 1, 1, 3))
        waves = np.sin(rows[..., None] * np.cos(angles) + columns[..., None] * np.sin(angles) + phases)
        images = random.uniform(0.3, 0.7, phases.shape) + 0.2 * waves + random.uniform(-0.1, 0.1, waves.shape)
        for kind, array in (("floats", images.astype(np.float32)), ("bytes", (255 * images).astype(np.uint8))):
            np.save(folder / f"{name}-{kind}.npy", array)
            np.save(folder / f"{name}-{kind}_labels.npy", labels)


class Run:
    def __init__(self, out, output):
        self.out, self.output = out, output

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    @property
    def metrics(self):
        """By step, without those that measure the machine."""
        lines = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        return [{k: v for k, v in line.items() if not k.startswith(("images_per_s", "system/"))} for line in lines]

    @property
    def state(self):
        """The tensors of the last checkpoint, without the hooks' own bytes."""
        files = sorted((self.out / "checkpoints/last").glob("*.safetensors"))
        assert files, f"{self.out.name} has no checkpoint"
        return {k: v for file in files for k, v in load_file(file).items() if not k.startswith("state.")}


class Rig:
    """Runs in one folder. A config is a dictionary that is laid over the usual one."""

    def __init__(self, folder):
        self.folder = folder
        write_images(folder)

    def command(self, *words, status=0, variables=None):
        __tracebackhide__ = True
        environment = {**os.environ, "SSLRUN_HOME": str(self.folder / "home")}
        command = [BUILD / "bin/ssl-run", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.folder, env=environment | (variables or {}), capture_output=True, text=True, timeout=120
        )
        if done.returncode != status:
            lines = [line[:400] for line in done.stderr.splitlines()]
            first = next((number for number, line in enumerate(lines) if line.startswith("error")), len(lines) - 6)
            said = "\n".join(lines[max(0, first) :][:8])
            pytest.fail(f"{words[0]} ended with {done.returncode}, expected {status}:\n{said}", pytrace=False)
        return done

    def train(self, name, config, *flags, on_gpu=True, rehearse=False, **arguments):
        __tracebackhide__ = True
        device = GPU if on_gpu else "cpu"
        usual = {
            "data": {"train": "train-floats.npy", "image_size": 16, "channels": 3, "workers": 1},
            **model("simclr"),
            # Adam would blow up the rounding of a gradient that is nearly zero.
            "optimizer": {"name": "sgd", "lr": 0.003},
            "train": {"epochs": 1, "batch_size": BATCH, "precision": "fp32", "threads": 1, "device": device},
        }
        config = merged(usual, config)
        if on_gpu and GPU == "cpu" and config["train"]["precision"] == "fp32":
            arguments["variables"] = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "AVX2"}
        if GPU == "cpu":
            config["train"] = {k: v for k, v in config["train"].items() if k not in ("graphs", "fused_kernels")}
        (self.folder / f"{name}.yaml").write_text(json.dumps(config))
        words = [f"{name}.yaml", "--out", name, *flags, *([] if rehearse else ["--no-rehearsal"])]
        run = Run(self.folder / name, self.command(*words, **arguments).stderr)
        if not arguments.get("status"):
            assert run.summary["device"].startswith(device)
        return run

    def expect_as_on_the_cpu(self, config, *flags, tolerance=None, **arguments):
        """Gives the run on the GPU."""
        __tracebackhide__ = True
        run = self.train("gpu", config, *flags, **arguments)
        expect_close(run, self.train("cpu", config, *flags, on_gpu=False), tolerance or tolerance_for(config))
        return run


def tolerance_for(config):
    return SMOOTH if config.get("trunk", CONVNET)["name"] == "vit_tiny" else WITH_RELUS


def relative_error(found, wanted):
    """The floor is for what is zero but for rounding, such as the gradient of a bias before a norm."""
    found, wanted = np.asarray(found, np.float64), np.asarray(wanted, np.float64)
    if found.shape != wanted.shape:
        return np.inf
    if np.array_equal(found, wanted, equal_nan=True):
        return 0.0
    return float(np.nan_to_num(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) + 0.05), nan=np.inf))


def metric_errors(run, other):
    """In the order of the steps."""
    found, wanted = run.metrics, other.metrics
    assert [sorted(line) for line in found] == [sorted(line) for line in wanted]
    return {
        f"{name} at step {line['step']} ({ours[name]} for {value})": relative_error(ours[name], value)
        for ours, line in zip(found, wanted, strict=True)
        for name, value in line.items()
    }


def expect_close(run, other, tolerance):
    """Every metric at every step, and every tensor at the end, each relative to its own size. 0 asks for equal bits."""
    __tracebackhide__ = True
    found, wanted = run.state, other.state
    assert not found.keys() ^ wanted.keys()
    tensors = {name: relative_error(found[name], tensor) for name, tensor in wanted.items()}
    wrong = sorted((name for name in tensors if tensors[name] > tolerance), key=tensors.get, reverse=True)
    problems = [f"first {name}: {error:.1e}" for name, error in metric_errors(run, other).items() if error > tolerance][
        :1
    ]
    if wrong:
        worst = ", ".join(f"{name} {tensors[name]:.1e}" for name in wrong[:3])
        problems.append(f"{len(wrong)} of {len(tensors)} tensors, worst {worst}")
    if problems:
        pytest.fail(f"{run.out.name} is not {other.out.name} within {tolerance}: {'; '.join(problems)}", pytrace=False)
