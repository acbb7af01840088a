import json
import subprocess
import textwrap
from pathlib import Path

from sslrun._native_tree import PROGRAM, environment

CHECKOUT = Path(__file__).resolve().parents[2]
IDLE = "def on_start(self, run): ..."


def write(name, text):
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
    return name


def hook_file(body, name="mine.py", keywords="", top=""):
    """A class Mine with this body, whose first line is the file's line 3 unless there is a `top`."""
    body = textwrap.indent(textwrap.dedent(body).lstrip("\n"), "    ")
    Path(name).write_text(f"import sslrun\n{top}class Mine(sslrun.Hook{keywords}):\n{body}")
    return name


def ssl_run(*words, status=0, typed="", variables=None):
    """Gives all that it printed."""
    done = subprocess.run(
        [PROGRAM, *map(str, words)],
        env={**environment(), **(variables or {})},
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def sets(*settings):
    return [f"--set={each}" for each in settings]


def curve(out, metric="loss"):
    lines = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
    return [line[metric] for line in lines if metric in line]


def last_tensors(out):
    from safetensors.torch import load_file

    newest = max(Path(out, "checkpoints").glob("step-*"))
    return {name: tensor for file in newest.glob("*.safetensors") for name, tensor in load_file(file).items()}


def assert_same_weights(one, other, tolerance=0.0):
    import torch

    these, those = (
        {name: value for name, value in last_tensors(out).items() if name.startswith(("parameters.", "buffers."))}
        for out in (one, other)
    )
    assert these
    torch.testing.assert_close(these, those, atol=tolerance, rtol=0)


def pause_at(step):
    """Flags with which a run's first attempt ends after that step, as it does at a signal."""
    body = f"""
        def on_step(self, run):
            if run.step == {step} and run.attempt == 1:
                self.host.interrupt("a pause")
        """
    return ["--plugins", hook_file(body, "pause.py", ", name='pause'")]
