"""What hooks in Python cost."""

import os
import sys

from hooks import train
from inputs import fill_folder, photographs
from measure import CONFIGS, QUICK_START, ROOT, Bench, heading, output_of, seconds_of, show
from races import QUICK_START_WINDOW

EVENTS = ("on_batch", "on_forward", "on_loss", "on_backward", "on_update", "on_step", "on_safe_point")
INSTANCES = 20
STEPS = 1000
ORDINARY = ("spike", "grad_norm", "hardest")


def use_this_python() -> None:
    os.environ["SSLRUN_PYTHON"] = sys.executable


def microseconds_of_empty_handler(bench: Bench) -> float:
    """Within a real run, so with the host's dispatch and the taking of the GIL."""
    file = bench.scratch / "empty.py"
    file.write_text(
        "import sslrun\nclass Empty(sslrun.Hook):\n" + "".join(f" def {each}(self, run): ...\n" for each in EVENTS)
    )
    data = bench.scratch / "tiny"
    if not data.exists():
        fill_folder(data, 64, photographs())
    plugins = {f"empty{number}": {"use": str(file)} for number in range(INSTANCES)}
    config = bench.config(CONFIGS / "tiny.yaml", data={"train": str(data)}, plugins=plugins)
    output_of(bench.training(config, STEPS, "--no-rehearsal"))
    seconds: float = sum(bench.summary()["hooks"][name]["seconds"] for name in plugins)
    return 1e6 * seconds / (INSTANCES * STEPS * len(EVENTS))


def percent_in_ordinary_hooks(bench: Bench) -> float:
    files = ",".join(str(ROOT / f"examples/python/hooks/{name}.py") for name in ORDINARY)
    run = train(bench, QUICK_START_WINDOW.steps, "--plugins", files, "--no-rehearsal")
    seconds: float = sum(bench.summary()["hooks"][name]["seconds"] for name in ORDINARY)
    return 100 * seconds / sum(run.step_seconds)


def python_hooks(bench: Bench) -> None:
    heading("Hooks in Python")
    rounds = range(bench.rounds)
    show("an empty handler", [microseconds_of_empty_handler(bench) for _ in rounds], "µs")
    show(
        f"the share of {', '.join(ORDINARY)} in the quick start",
        [percent_in_ordinary_hooks(bench) for _ in rounds],
        "%",
    )
    wrong = bench.scratch / "wrong.py"
    wrong.write_text("import torch, sslrun\nclass Wrong(sslrun.Hook):\n def on_step(self, run): self.absent()\n")
    refused = bench.command(QUICK_START, "--plugins", wrong)
    show(
        "refusing a method that nothing defines",
        [1000 * seconds_of(refused, 2) for _ in range(4 * bench.rounds)],
        "ms",
        0,
    )
