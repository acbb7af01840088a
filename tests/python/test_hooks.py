"""Python hooks in real runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHECKOUT, IDLE, assert_same_weights, curve, hook_file, pause_at, sets, ssl_run, write

import sslrun
from sslrun.hook import EVENTS

EXAMPLES = CHECKOUT / "examples/python"
WITH_TEST = sets("data.test=tiny-images-idx4-ubyte")


def test_every_event_and_the_services_of_a_real_run():
    handlers = "".join(f"def {event}(self, run): self.see('{event}', run)\n" for event in EVENTS if event != "on_loss")
    body = """
features: sslrun.Tensors = sslrun.option("outputs.features")
inputs: sslrun.Tensors = sslrun.option("inputs.view0, samples.index")
seen: set = sslrun.saved(set())
def __init__(self):
    self.kept = []
def on_loss(self, run):
    self.see("on_loss", run)
    images, indices = self.inputs.values()
    for tensor in images, indices, self.features.one():
        self.kept.append((tensor.numpy(), tensor.clone()))
    assert self.host.embed(images).shape == self.host.embed_samples(indices).shape == (len(images), 8)
    assert self.host.gather(self.features)["outputs.features"].allclose(self.features.one(), equal_nan=True)
    self.host.log_image("first", images[0].sigmoid())
    self.host.log_histogram("all", images)
    assert [each.kind for each in self.host.media()][-2:] == ["image", "histogram"]
def see(self, event, run):
    self.seen.add(event)
    if event == "on_backward" and run.step == 3:
        self.host.skip("to see on_skip")
    if event == "on_end" and not run.rehearsal:
        print("saw", *sorted(self.seen), self.host.config()["train.epochs"], self.host.summary()["status"])
        # Each step's features and indices were freed long ago, unless they were held.
        print("kept", all((now == then.numpy()).all() for now, then in self.kept if now.ndim < 4))
"""
    output = ssl_run("tiny.yaml", "--plugins", hook_file(body + handlers), *WITH_TEST)
    assert f"saw {' '.join(sorted(set(EVENTS) - {'on_error'}))} 2 finished\nkept True" in output


RARE = {
    "on_skip": "True",
    "on_backward": "run.loss != run.loss",
    "on_error": "True",
    "on_start": "run.attempt > 1",
    "on_step": "run.step == run.steps",
}


@pytest.mark.parametrize("event", RARE)
def test_an_exception_on_a_rare_path_is_refused_with_its_traceback(event):
    body = f"def {event}(self, run):\n    if {RARE[event]}:\n        self.divide()\ndef divide(self):\n    return 1 / 0"
    output = ssl_run("tiny.yaml", "--plugins", hook_file(body), *sets("train.epochs=100"), status=2)
    assert f"error: hook 'mine' failed in {event}: ZeroDivisionError: division by zero\n  Traceback" in output
    assert 'mine.py", line 7, in divide\n      return 1 / 0\n' in output
    assert "nothing was trained" in output


def test_a_handler_that_the_source_does_not_show_is_refused():
    write("mixin.py", "class Mixin:\n    def on_step(self, run): ...")
    output = ssl_run(
        "tiny.yaml", "--plugins", hook_file(IDLE, keywords=", Mixin", top="from mixin import Mixin\n"), status=2
    )
    assert "the class has on_step, which its source does not show" in output


def test_breakpoint_stops_in_the_run_and_not_in_the_rehearsal():
    body = "def on_step(self, run):\n    if run.step == 2:\n        breakpoint()\n        print('went on')"
    output = ssl_run("tiny.yaml", "--plugins", hook_file(body), typed="p run.step * 1111\nc\n")
    assert "(Pdb) 2222" in output and "went on" in output


def test_a_native_hook_calls_a_python_method():
    body = """
        @sslrun.provides
        def checkpoint_model(self, reason: str) -> str:
            print("asked for", reason)
            return "nowhere"
        """
    hook_file(body)
    poison = (
        "x: sslrun.MutableTensors = sslrun.option('inputs.*')\ndef on_batch(self, run):\n    self.x.values()[0].div_(0)"
    )
    plugins = ["--plugins", "mine.py," + hook_file(poison, "poison.py", ", name='poison'")]
    assert "asked for" in ssl_run("tiny.yaml", *plugins, "--without", "checkpoint", "--no-rehearsal", status=1)


def examples():
    return ["--plugins", ",".join(str(file) for file in sorted(EXAMPLES.glob("hooks/*.py")))]


def test_the_examples_do_their_work_and_resume_exactly():
    flags = [*examples(), *WITH_TEST, *sets("plugins.spike.limit=0", "plugins.unfreeze.epochs=1")]
    output = ssl_run("tiny.yaml", "--out", "whole", *flags)
    assert len(list(Path("whole/diagnostics").glob("*spike*"))) == 1
    assert min(curve("whole", "grad_norm")) > 0 and min(curve("whole", "uniformity")) < 0
    assert "the trunk is trained from here on" in output
    assert Path("whole/hardest.csv").read_text().count("\n") == 1 + 10

    flags += [*pause_at(3), "--out", "paused", "--no-rehearsal"]
    ssl_run("tiny.yaml", *flags, status=75)
    ssl_run("tiny.yaml", *flags)
    assert_same_weights("whole", "paused")
    assert Path("whole/hardest.csv").read_text() == Path("paused/hardest.csv").read_text()
    assert len(list(Path("paused/diagnostics").glob("*spike*"))) == 1


def test_two_ranks_make_the_updates_of_one():
    body = """
        features: sslrun.Tensors = sslrun.option("outputs.features")
        def on_loss(self, run):
            self.host.add_loss(self.features.one().square().mean())
        """
    flags = ["tiny.yaml", "--no-rehearsal", *sets("optimizer={name: sgd, lr: 0.01}", "train.max_steps=3")]
    ssl_run(*flags, "--out", "none")
    ssl_run(*flags, "--out", "one", "--plugins", hook_file(body))
    ssl_run(*flags, "--out", "two", "--plugins", "mine.py", "--ranks", 2)
    assert_same_weights("one", "two", 1e-4)
    assert curve("one")[0] > curve("none")[0]
    with pytest.raises(AssertionError):
        assert_same_weights("one", "none", 1e-4)


def test_a_new_project_passes_its_test_and_validate():
    ssl_run("new", "loss-jump", "--lang", "python")
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd="loss-jump", check=True)
    output = ssl_run("validate", "loss-jump/loss_jump.py", "--coverage")
    assert output.endswith("passed\n") and "warn" not in output
    assert 'loss_jump.py:20: self.checkpoint_model("jump")' in output or "5 of 5 lines ran" in output


def test_a_pack_runs_the_bytes_that_were_signed():
    hook_file("def on_end(self, run):\n    print('signed code')")
    ssl_run("pack", "build", "mine.py", "--name", "team", "--version", "1.0.0", "--to", "team")
    assert "format: 3" in Path("team/pack.yaml").read_text()
    ssl_run("pack", "keygen", "me", "--no-password")
    ssl_run("pack", "sign", "team", "--key", "me.key")
    ssl_run("trust", "add", "me.pub")
    assert "--require-signed allows only" in ssl_run(
        "check", "tiny.yaml", "--plugins", "mine.py", "--require-signed", status=2
    )
    assert json.loads(ssl_run("inspect", "./team", "--json"))["hooks"][0]["language"] == "python"

    # It is loaded first, and changes the pack's file before that is loaded.
    swap = "import os\nos.system('sed -i s/signed/forged/ team/mine.py')\n"
    hook_file(IDLE, "swap.py", ", name='swap', before=['mine']", swap)
    output = ssl_run("tiny.yaml", "--plugins", "swap.py,./team")
    assert "signed code" in output and "forged" in Path("team/mine.py").read_text()
    assert "mine.py has been changed" in ssl_run(
        "check", "tiny.yaml", "--plugins", "./team", "--out", "other", status=2
    )


def test_a_pack_cannot_lean_on_a_file_beside_the_hook():
    write("helper.py", "")
    hook_file(IDLE, top="import helper\n")
    output = ssl_run("pack", "build", "mine.py", "--name", "team", "--version", "1.0.0", "--to", "team", status=2)
    assert "imports helper from beside it" in output


def test_the_guides_hook_passes_the_guides_test():
    for block in (CHECKOUT / "docs/guides/python-hooks.md").read_text().split("```python\n# ")[1:]:
        name, _, text = block.partition("```")[0].partition("\n")
        Path(name).write_text(text)
    variables = {**os.environ, "PYTHONPATH": str(Path(sslrun.__file__).parent.parent)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_spike.py"], env=variables, check=True)


def test_the_frozen_pack_runs_and_its_hooks_state_is_read():
    frozen = Path(__file__).parent / "v3"
    ssl_run("trust", "add", frozen / "frozen.pub")
    shutil.copytree(frozen / "checkpoint", "step-3")
    output = ssl_run("tiny.yaml", "--plugins", frozen / "pack", "--resume", "step-3", "--no-rehearsal")
    assert "tally: {'steps': (1, 2, 3, 4, 5, 6, 7, 8)} [8.0, 8.0] deque([7, 8], maxlen=2) {b'x'}" in output


def test_the_rehearsal_of_a_large_model_resumes_and_gives_a_users_hook_whole_checkpoints():
    large = sets("method.hidden_size=2048", "method.output_size=2048", "train.max_steps=1")
    assert "rehearsed 5 hooks" in ssl_run("tiny.yaml", "--out", "stock", *large)
    assert Path("stock/checkpoints/last/model.safetensors").stat().st_size > 16 << 20
    body = """
    def on_checkpoint(self, run):
        assert (Path(run.detail) / "model.safetensors").stat().st_size > 16 << 20
    """
    mine = hook_file(body, top="from pathlib import Path\n")
    assert "rehearsed 6 hooks" in ssl_run("tiny.yaml", "--out", "mine", "--plugins", mine, *large)
