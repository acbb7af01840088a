"""A step that is replayed from a graph gives the bits of one that is launched kernel by kernel."""

import pytest
from rig import GPU, RESNET, VIT, expect_close, merged, model

SIMCLR = model("simclr", RESNET)
CASES = {
    "resnet": SIMCLR,
    "dino": model("dino"),
    "dinov2": {**model("dinov2"), "train": {"fused_kernels": True}},
    "mae": model("mae"),
    "supervised": model("supervised"),
    "queue_in_fp32": {**model("moco"), "train": {"precision": "fp32"}, "optimizer": {"name": "lars"}},
    "fp16_overflow": {**SIMCLR, "train": {"precision": "fp16", "loss_scale": 2**18, "loss_scale_growth_steps": 2}},
    "accumulation": {**SIMCLR, "train": {"accumulate": 2}},
    "checkpointing": model("dino", {**VIT, "checkpointing": True}),
    "schedules": {"plugins": {"schedule": {"knob": "temperature", "end_factor": 3}, "lr_schedule": {"warmup": 0.5}}},
    "freeze": {"plugins": {"freeze": {"parameters": "parameters.trunk.*", "until_step": 7}}},
    "online_probe": {"plugins": {"online_probe": "on", "grad_clip": "on", "ema": "on"}},
    "evaluation": {"data": {"test": "test-bytes.npy"}, "eval": {"knn": {"every_steps": 7, "k": 5}, "linear": "off"}},
}
USUAL = {
    "data": {"train": "train-bytes.npy"},
    "optimizer": {"name": "adamw", "lr": 1e-3},
    "train": {"epochs": 4, "precision": "bf16"},
}


@pytest.mark.parametrize("case", CASES)
def test_graphs_change_no_bit(rig, case):
    config = merged(USUAL, CASES[case])
    replayed = rig.train("graphs", merged(config, {"train": {"graphs": True}}))
    launched = rig.train("launches", merged(config, {"train": {"graphs": False}}))
    expect_close(replayed, launched, 0)
    if GPU == "cuda":
        assert replayed.summary["graphs"] > 0, replayed.output[-600:]
        assert launched.summary["graphs"] == 0
        assert replayed.summary["peak_memory"] > 0
