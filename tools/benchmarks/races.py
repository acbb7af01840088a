"""Training speed and memory: ssl-run and its peers take turns at the same work."""

import dataclasses
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

from inputs import fill_folder, photographs
from measure import (
    CONFIGS,
    QUICK_START,
    Bench,
    Reading,
    Window,
    cpu_precision,
    heading,
    rate_printed_by,
    ratios,
    sets,
    show,
    watch_ours,
    watch_peer,
    widest_instructions,
)

OURS = "ssl-run"
IN_FP32 = "ssl-run in fp32"
QUICK_START_WINDOW = Window(batch=256, warm=10, timed=50, after=5)


@dataclass(frozen=True)
class Race:
    title: str
    config: Path
    window: Window
    peers: dict[str, str]  # each one's module in peers/


@dataclass(frozen=True)
class Changes:
    """What the command line may change in a race."""

    steps: int | None = None
    workers: tuple[int, ...] = ()  # each peer runs once with each of these; none for its own choice
    commands: tuple[str, ...] = ()  # further peers, which time themselves


ON_FASHION_MNIST = Race(
    "The quick start",
    QUICK_START,
    QUICK_START_WINDOW,
    {"tuned PyTorch": "torch_quick_start", "Lightning with lightly": "lightning_quick_start"},
)
SIMCLR = Race(
    "SimCLR, ResNet-18, JPEGs, 112 pixels",
    CONFIGS / "simclr.yaml",
    Window(batch=64, warm=3, timed=12, after=1),
    {"lightly": "lightly_simclr", "tuned PyTorch": "torch_simclr"},
)
TIMM = dataclasses.replace(
    SIMCLR,
    title="SimCLR, timm's ResNet-18, JPEGs, 112 pixels",
    config=CONFIGS / "timm.yaml",
    peers={"lightly": "lightly_simclr"},
)
DINO = Race(
    "DINO, ViT-tiny/16, JPEGs, 2 x 224 and 6 x 96 pixels",
    CONFIGS / "dino.yaml",
    Window(batch=16, warm=3, timed=8, after=1),
    {"lightly": "lightly_dino"},
)
DINOV2 = Race(
    "DINOv2, ViT-small/14, JPEGs, 2 x 224 and 8 x 98 pixels",
    CONFIGS / "dinov2.yaml",
    Window(batch=8, warm=1, timed=4, after=1),
    {"lightly": "lightly_dinov2"},
)


def sides_of(bench: Bench, race: Race, changes: Changes) -> dict[str, Callable[[], Reading]]:
    window = dataclasses.replace(race.window, timed=changes.steps or race.window.timed)
    precision = cpu_precision()
    flags = sets("train.device=cpu")
    data = bench.fashion_mnist
    if race is not ON_FASHION_MNIST:
        # As in a real folder, an epoch outlasts the window. The rehearsal would only make a round longer.
        data = fill_folder(bench.scratch / race.config.stem, window.batch * window.steps, photographs())
        flags += [*sets(f"data.train={data}"), "--no-rehearsal"]

    def of_peer(module: str, *words: str) -> Reading:
        return watch_peer(module, data, window, precision, *words)

    def of_command(command: str) -> Reading:
        return Reading(rate_printed_by([word.replace("{data}", str(data)) for word in shlex.split(command)]))

    sides: dict[str, Callable[[], Reading]] = {OURS: partial(watch_ours, bench, race.config, window, "auto", *flags)}
    if widest_instructions() == "avx2":  # `auto` is then int16, which the peers lack
        sides[IN_FP32] = partial(watch_ours, bench, race.config, window, precision, *flags)
    for name, module in race.peers.items():
        for count in changes.workers:
            sides[f"{name}, {count} workers"] = partial(of_peer, module, f"--workers={count}")
        if not changes.workers:
            sides[name] = partial(of_peer, module)
    for number, command in enumerate(changes.commands, 1):
        print(f"  peer {number} is {command}")
        sides[f"peer {number}"] = partial(of_command, command)
    return sides


def run(race: Race, bench: Bench, changes: Changes) -> None:
    heading(race.title)
    readings = bench.in_turns(sides_of(bench, race, changes))
    rates = {side: [each.images_per_second for each in runs] for side, runs in readings.items()}
    peaks = {side: [each.peak_megabytes for each in runs if each.peak_megabytes] for side, runs in readings.items()}
    for what, figures, unit, digits in (("speed", rates, "images/s", 1), ("peak memory", peaks, "MB", 0)):
        measured = [side for side in figures if figures[side]]
        for side in measured:
            show(f"{what}, {side}", figures[side], unit, digits)
        for ours, side in combinations(measured, 2):
            if ours in (OURS, IN_FP32):
                show(f"{what}, {ours} against {side}", ratios(figures[ours], figures[side]), "times")
