"""What start-up catches on a GPU, and how a run there stops and goes on."""

import re

import pytest
from rig import HERE, RESNET, expect_close, gpu_mebibytes, model, needs_cuda

MEBIBYTES_ALLOWED = 1024


@pytest.fixture
def on_cue(compiled):
    """Gives the section `plugins` for a cue of tests/ranks/on_rank.cpp."""
    library = compiled(HERE.parent / "ranks/on_rank.cpp")
    return lambda *cues, **options: {"plugins": {"on_rank": {"use": library, "cues": cues, **options}}}


@needs_cuda
def test_a_batch_that_does_not_fit_is_refused_with_an_accumulate_that_does(rig):
    cap = {"PYTORCH_CUDA_ALLOC_CONF": f"per_process_memory_fraction:{MEBIBYTES_ALLOWED / gpu_mebibytes()[0]:.4f}"}
    config = {"trunk": {**RESNET, "width": 64}, "data": {"image_size": 64}, "train": {"batch_size": 64, "epochs": 6}}
    refused = rig.train("run", config, rehearse=True, status=2, variables=cap)
    advice = re.search(r"does not fit in .*memory.*--set (train\.accumulate=\d+)", refused.output, re.DOTALL)
    assert advice, refused.output[-800:]
    assert not refused.out.exists()
    run = rig.train("run", config, "--set", advice[1], variables=cap)
    assert 0 < run.summary["peak_memory"] <= MEBIBYTES_ALLOWED * 2**20


def test_a_nan_fails_the_run_with_diagnostics(rig, on_cue):
    run = rig.train("run", {**on_cue("on_batch 7 0 poison", inputs="inputs.view0"), "train": {"epochs": 2}}, status=1)
    assert "not finite at step 7" in run.output
    assert (run.out / "diagnostics/step-7-non-finite/outputs.safetensors").exists()


def test_the_rehearsal_changes_no_bit(rig):
    data = {"train": "train-bytes.npy", "test": "test-bytes.npy"}
    config = {"data": data, "train": {"epochs": 2, "precision": "fp16"}}
    rehearsed = rig.train("rehearsed", config, rehearse=True)
    assert rehearsed.summary["hooks"]["nan_check"]["rehearsed"]
    expect_close(rehearsed, rig.train("unrehearsed", config), 0)


@pytest.mark.parametrize(
    ("precision", "method"), [("fp32", "simclr"), ("bf16", "simclr"), ("fp16", "simclr"), ("bf16", "dino")]
)
def test_a_resume_after_sigterm_equals_an_unbroken_run(rig, on_cue, precision, method):
    config = {
        **model(method, RESNET if method == "simclr" else None),
        "optimizer": {"name": "adamw", "lr": 1e-3},
        "train": {"epochs": 3, "precision": precision, "loss_scale": 1024},
    }
    broken = {**config, **on_cue("on_step 6 0 term")}
    assert rig.train("resumed", broken, status=75).summary["steps"] == 6
    expect_close(rig.train("resumed", broken), rig.train("unbroken", config), 0)
