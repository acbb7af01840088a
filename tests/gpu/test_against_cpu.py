"""A GPU trains as a CPU does."""

import json
import subprocess
import sys

import numpy as np
import pytest
from rig import (
    BUILD,
    CONVNET,
    GPU,
    METHODS,
    RESNET,
    VIT,
    expect_close,
    merged,
    model,
    needs_cuda,
    relative_error,
    tolerance_for,
)

# At a usual rate, a ResNet multiplies a difference in rounding at each step. At this one the weights hardly move, and
# the momentum holds gradients that can be compared.
SLOW = {"optimizer": {"lr": 1e-6}}
TRUNKS = {
    "resnet18": {**model("simclr", RESNET), **SLOW},
    "pooled_stem": {**model("supervised", {"name": "resnet18", "width": 8}), "data": {"image_size": 64}, **SLOW},
    "rope_swiglu": model("dino", {**VIT, "positions": "rope", "mlp": "swiglu", "mlp_width": 96}),
    "accumulation": {**model("simclr", CONVNET), "train": {"accumulate": 2}},
}
FAMILIES = {"resnet": model("simclr", RESNET), "dino": model("dino"), "mae": model("mae"), "dinov2": model("dinov2")}
SCRIPT = """
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.GELU(), nn.Conv2d(16, 32, 3))
torch.jit.script(model).save("mine.pt")
"""


@needs_cuda
def test_each_kernel_matches_its_reference():
    done = subprocess.run(
        [BUILD / "tests/engine/gpu_kernels_tests", "--gtest_brief=1", "--gtest_filter=GpuKernels.*"],
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        pytest.fail((done.stdout + done.stderr)[-2500:], pytrace=False)


def test_a_timm_trunk(rig):
    # Python draws the first weights with the device's own generator, so both runs start from those of a third.
    config = {"trunk": {"name": "timm", "model": "test_convnext"}, "data": {"image_size": 32}}
    rig.train("start", merged(config, {"train": {"max_steps": 1}}), on_gpu=False)
    rig.expect_as_on_the_cpu(merged(config, {"trunk": {"weights": "start"}}))


def test_a_torchscript_trunk(rig):
    subprocess.run([sys.executable, "-W", "ignore", "-c", SCRIPT], cwd=rig.folder, check=True)
    rig.expect_as_on_the_cpu({"trunk": {"name": "torchscript", "file": "mine.pt"}})


@pytest.mark.parametrize("method", METHODS)
def test_method(rig, method):
    rig.expect_as_on_the_cpu(model(method))


@pytest.mark.parametrize("name", TRUNKS)
def test_trunk(rig, name):
    rig.expect_as_on_the_cpu(TRUNKS[name])


@pytest.mark.parametrize(
    "optimizer",
    [
        {"name": "sgd", "lr": 0.01, "nesterov": True, "weight_decay": 0.1},
        {"name": "adamw", "lr": 1e-3, "eps": 1e-3, "weight_decay": 1, "layer_decay": 0.7},
        {"name": "lars", "lr": 0.05, "trust": 0.1, "weight_decay": 0.1},
    ],
    ids=lambda optimizer: optimizer["name"],
)
def test_optimizer(rig, optimizer):
    modules = {"head.*": {"lr_scale": 2}, "trunk.pos_embed": {"frozen": True}}
    rig.expect_as_on_the_cpu({**model("supervised", VIT), "optimizer": optimizer, "modules": modules})


def test_views_that_are_sent_as_bytes_differ_only_by_their_rounding(rig):
    rig.expect_as_on_the_cpu({**model("mae"), "data": {"train": "train-bytes.npy"}}, tolerance=2e-2)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_stays_near_fp32(rig, family, precision):
    config = {**FAMILIES[family], **SLOW}
    half = rig.train("gpu", {**config, "train": {"precision": precision, "loss_scale": 64}})
    full = rig.train("cpu", config, on_gpu=False)
    assert half.summary["updates"] == full.summary["updates"]
    losses = [[line["loss"] for line in run.metrics] for run in (half, full)]
    assert relative_error(*losses) < 0.03, losses
    found, wanted = half.state, full.state
    names = [name for name in wanted if name.endswith("momentum_buffer")]
    error = relative_error(*(np.concatenate([state[name].ravel() for name in names]) for state in (found, wanted)))
    worst = max(names, key=lambda name: np.linalg.norm(found[name] - wanted[name]))
    # On a CPU, the rounding alone gives the ResNet 0.4 and 0.1, and the ViTs up to 0.008 and 0.001.
    limit = ({"bf16": 0.7, "fp16": 0.25} if family == "resnet" else {"bf16": 0.04, "fp16": 0.01})[precision]
    assert error < limit, f"the gradients are off by {error:.1e}, most of all {worst}"


@pytest.mark.parametrize("family", FAMILIES)
def test_fused_kernels_match_the_plain_ones(rig, family):
    config = {**FAMILIES[family], **SLOW}
    fused = rig.train("fused", {**config, "train": {"fused_kernels": True}})
    plain = rig.train("plain", {**config, "train": {"fused_kernels": False}})
    expect_close(fused, plain, tolerance_for(config))


@pytest.mark.parametrize("trunk", [RESNET, VIT], ids=["resnet", "vit"])
def test_eval_and_embed(rig, trunk):
    rig.train("run", {"trunk": trunk, "data": {"test": "test-floats.npy"}, "eval": "off"}, on_gpu=False)
    scores, features = {}, {}
    for name, device in (("gpu", GPU), ("cpu", "cpu")):
        where = ["--set", f"train.device={device}"]
        scores[name] = json.loads(rig.command("eval", "run", "--json", *where).stdout)
        rig.command("embed", "run", "--data", "test-floats.npy", "--to", f"{name}.npy", *where)
        features[name] = np.load(rig.folder / f"{name}.npy")
    assert relative_error(features["gpu"], features["cpu"]) < 1e-4
    for score in ("knn/top1", "linear/top1"):
        assert scores["gpu"][score] == pytest.approx(scores["cpu"][score], abs=1.5 / 40), score
