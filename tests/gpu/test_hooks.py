"""Hooks on a GPU, whether they know of it or not."""

import json

import pytest
from rig import GPU, HERE, VIT, model

STOCK_HOOKS = {
    **dict.fromkeys(["plateau", "early_stop", "ema", "online_probe", "system_stats", "tensorboard"], "on"),
    **dict.fromkeys(["report", "profile", "model_summary"], "on"),
    "schedule": {"end_factor": 10},
    "time_limit": {"limit": "1h"},
    "grad_clip": {"max_norm": 0.5},
    "freeze": {"parameters": "parameters.trunk.blocks.0.*", "until_step": 2},
    "rollback": {"every_steps": 2},
    "collapse_check": {"every_steps": 2},
    "layer_stats": {"every_steps": 2, "histograms": True},
}


def test_all_stock_hooks_pass_the_rehearsal_and_act_as_on_the_cpu(rig):
    config = {**model("dino"), "plugins": STOCK_HOOKS, "train": {"epochs": 2}}
    run = rig.expect_as_on_the_cpu(config, rehearse=True)
    assert all(run.summary["hooks"][name]["rehearsed"] for name in STOCK_HOOKS)
    for name in ("report.html", "profile.json", "trace.json", "model_summary.txt", "tensorboard"):
        assert (run.out / name).exists(), name


def test_lr_find_draws_the_curve_of_the_cpu(rig):
    config = {**model("supervised", VIT), "train": {"epochs": 3}, "plugins": {"lr_find": {"steps": 10, "max_lr": 0.01}}}
    runs = rig.train("gpu", config), rig.train("cpu", config, on_gpu=False)
    found, wanted = (json.loads((run.out / "lr_find.json").read_text())["loss"] for run in runs)
    assert found == pytest.approx(wanted, rel=2e-3)


def test_a_hook_that_knows_nothing_of_gpus_adds_a_loss_and_changes_weights(rig, compiled):
    hooks = f"grad_clip,ema,collapse_check,rollback,{compiled(HERE.parent / 'ranks/penalty.cpp')}"
    rig.expect_as_on_the_cpu({"train": {"epochs": 2}}, "--plugins", hooks)


@pytest.mark.parametrize("source", ["zero_gradients.cpp", "on_device.py"])
def test_a_hook_takes_device_memory(rig, compiled, source):
    hook = HERE / source if source.endswith(".py") else compiled(HERE / source)
    run = rig.expect_as_on_the_cpu({**model("supervised", VIT), "train": {"epochs": 2}}, "--plugins", hook)
    assert set((run.out / "places.txt").read_text().split()) == {GPU}
