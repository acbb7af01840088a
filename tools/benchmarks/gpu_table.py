"""The table for a GPU: ssl-run from files, against lightly with its loader, and against PyTorch with none.

All peers warm up side by side, since torch.compile takes long. Then each side has the machine alone for its turns.
"""

import argparse
import contextlib
import importlib.metadata
import json
import shutil
import signal
import statistics
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gpu_sides import Figures, Ours, Peer, SideFailed
from inputs import fill_array, fill_folder, photographs
from measure import CONFIGS, Bench, heading, machine, output_of, peer, ratios, sets, show


@dataclass(frozen=True)
class Work:
    title: str
    batch: int
    lightly: str  # the module in peers/
    loader_free: tuple[str, ...] = ("eager", "graph", "compile")  # the first is the measure of memory


WORKS = {
    "small": Work("SimCLR, ResNet-18, an array of 32 pixels", 256, "lightly_simclr"),
    "resnet50": Work("SimCLR, ResNet-50, JPEGs, 224 pixels", 128, "lightly_simclr"),
    "dino": Work("DINO, ViT-small/16, JPEGs, 2 x 224 and 6 x 96 pixels", 64, "lightly_dino"),
    "mae": Work("MAE, ViT-base/16, JPEGs, 224 pixels", 256, "lightly_mae"),
    "dinov2": Work("DINOv2, ViT-small/14, JPEGs, 2 x 224 and 8 x 98 pixels", 64, "lightly_dinov2", ("resident",)),
}
OURS, BARE, LIGHTLY = "ssl-run", "no-hooks", "lightly"
SIDES = (OURS, BARE, LIGHTLY, "resident", "eager", "graph", "compile")
LIGHTLY_MODES = {LIGHTLY: "loader", "resident": "resident"}
# `progress` stays, as the clock.
WITHOUT_HOOKS = ("--without", "lr_schedule,nan_check,metrics,checkpoint")
BATCHES_IN_AN_EPOCH = 512


def names_among(known: Sequence[str], text: str) -> list[str]:
    if not set(text.split(",")) <= set(known):
        raise argparse.ArgumentTypeError(f"found '{text}', expected some of {','.join(known)}")
    return [name for name in known if name in text.split(",")]


def add_options(parser: argparse.ArgumentParser) -> None:
    for flag, known in (("--works", list(WORKS)), ("--sides", list(SIDES))):
        text = f"default: {','.join(known)}"
        parser.add_argument(flag, type=partial(names_among, known), default=known, metavar="A,B", help=text)
    parser.add_argument("--seconds", type=float, default=1, help="the least length of a turn; default: 1")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for ssl-run; repeatable")
    parser.add_argument("--no-rehearsal", action="store_true", help="start sooner, and do not measure the launch")
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write all figures, after each work")
    parser.add_argument(
        "--patience",
        type=float,
        default=200,
        metavar="SECONDS",
        help="with a silent peer, and a quarter of it with ssl-run; default: 200",
    )
    parser.add_argument("--batch", type=int, metavar="N", help="in place of each work's own")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the code")


@dataclass
class Result:
    """Of one work. The dictionaries are by side."""

    images_per_s: dict[str, list[float]] = field(default_factory=dict)
    peak_memory: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, list[float]] = field(default_factory=dict)


class Contest:
    """The sides of one work. The peers are started at once."""

    def __init__(self, name: str, bench: Bench, options: argparse.Namespace, stack: contextlib.ExitStack) -> None:
        self.name, self.work, self.bench, self.options = name, WORKS[name], bench, options
        self.batch: int = options.batch or self.work.batch
        self.precision = "bf16" if options.device == "cuda" else "fp32"
        self.result = Result()
        self.data = bench.scratch / ("small.npy" if name == "small" else "photographs")
        if name == "small":
            fill_array(self.data, BATCHES_IN_AN_EPOCH * self.batch)
        elif not self.data.exists():
            fill_folder(self.data, BATCHES_IN_AN_EPOCH * (options.batch or 128), photographs())
        self.children = stack.enter_context(contextlib.ExitStack())
        sides = [side for side in (LIGHTLY, *self.work.loader_free) if side in options.sides]
        self.lightly = self.start_peer(
            [side for side in sides if side in LIGHTLY_MODES],
            self.work.lightly,
            *(str(self.data), "--turns", f"--precision={self.precision}"),
        )
        self.steps = self.start_peer([side for side in sides if side not in LIGHTLY_MODES], "torch_steps")

    def start_peer(self, sides: list[str], module: str, *words: str) -> dict[str, Callable[[float], Figures]]:
        if not sides:
            return {}
        flags = (f"--work={self.name}", f"--batch={self.batch}", f"--device={self.options.device}")
        child = Peer(peer(module, *words, *flags), self.options.patience)
        self.children.callback(child.close)
        return {side: partial(child.turn, LIGHTLY_MODES.get(side, side)) for side in sides}

    def start_ours(self, side: str) -> Ours:
        options, out = self.options, self.bench.scratch / f"{self.name}-{side}"
        settings = [f"data.train={self.data}", f"train.batch_size={self.batch}", f"train.device={options.device}"]
        settings += [f"train.precision={self.precision}", "plugins.progress.every_seconds=0", *options.set]
        flags = [*sets(*settings), *(WITHOUT_HOOKS if side == BARE else ())]
        if side == BARE or options.no_rehearsal:
            flags.append("--no-rehearsal")
        command = self.bench.command(CONFIGS / "gpu" / f"{self.name}.yaml", "--out", out, *flags)
        child = Ours(command, options.patience / 4, out)
        self.children.callback(shutil.rmtree, out, ignore_errors=True)
        self.children.callback(child.close)
        return child

    @contextlib.contextmanager
    def surviving(self, side: str) -> Iterator[None]:
        try:
            yield
        except SideFailed as failure:
            self.result.failures[side] = str(failure)
            print(f"  {self.name}, {side} failed:\n{textwrap.indent(str(failure).strip(), '    ')}", flush=True)

    def warm_up(self, turns: dict[str, Callable[[float], Figures]]) -> None:
        for side, turn in turns.items():
            start = time.perf_counter()
            with self.surviving(side):
                try:
                    turn(0)
                except SideFailed as failure:
                    # The others have then taken the memory. Its first turn has the GPU alone.
                    if "out of memory" not in str(failure):
                        raise
                print(f"  {self.name}, {side}: warm after {time.perf_counter() - start:.0f} s", flush=True)

    def measure(self) -> None:
        heading(f"{self.work.title}, batch {self.batch}")
        result, runs = self.result, {}
        for side in (side for side in (OURS, BARE) if side in self.options.sides):
            with self.surviving(side):
                run = self.start_ours(side)
                launch = run.warm_up(self.options.seconds / 2)
                runs[side] = run
                if side == OURS and not self.options.no_rehearsal:
                    self.row("launch to the first update", [launch], "s", 1)
        turns = {side: run.turn for side, run in runs.items()} | self.lightly | self.steps
        for number in range(self.bench.rounds):
            for side in list(turns)[:: -1 if number % 2 else 1]:
                if side not in result.failures:
                    with self.surviving(side):
                        self.note(side, turns[side](self.options.seconds))
        if OURS in runs and OURS not in result.failures:
            with self.surviving("summary.json"):
                result.summary = runs[OURS].finish()
                result.peak_memory[OURS] = result.summary.get("peak_memory", 0)
                print(
                    f"  {OURS}: {result.summary['steps']} steps, {result.summary.get('graphs', 0)} passes from graphs"
                )
            sys.stdout.writelines(f"  {line}" for line in runs[OURS].others if line.startswith("warning: "))
        self.children.close()
        self.report()

    def note(self, side: str, figures: Figures) -> None:
        rate = figures.get("images_per_s") or self.batch * figures["steps_per_s"]
        self.result.images_per_s.setdefault(side, []).append(rate)
        self.result.peak_memory[side] = figures.get("peak_memory", 0)
        print(f"    {side} {rate:.0f}", flush=True)

    def row(self, name: str, values: list[float], unit: str, digits: int = 2) -> None:
        self.result.rows[name] = values
        show(name, values, unit, digits)

    def report(self) -> None:
        rates = {side: each for side, each in self.result.images_per_s.items() if len(each) == self.bench.rounds}
        peaks = {side: peak for side, peak in self.result.peak_memory.items() if peak}
        for side, each in rates.items():
            show(
                f"speed, {side}" + (f", in {peaks[side] / 2**30:.2f} GiB" if side in peaks else ""), each, "images/s", 0
            )
        if OURS not in rates:
            return
        if LIGHTLY in rates:
            self.row("against lightly", ratios(rates[OURS], rates[LIGHTLY]), "times")
        if free := [rates[side] for side in self.work.loader_free if side in rates]:
            self.row(
                "against the best without a loader", ratios(rates[OURS], max(free, key=statistics.median)), "times"
            )
        if {OURS, self.work.loader_free[0]} <= peaks.keys():
            self.row("peak memory against eager", [peaks[OURS] / peaks[self.work.loader_free[0]]], "times")
        if BARE in rates:
            self.row("the default hooks' cost", [100 * (each - 1) for each in ratios(rates[BARE], rates[OURS])], "%", 1)


def describe_machine(device: str) -> str:
    versions = []
    for name in ("torch", "torchvision", "timm", "lightly"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    gpu = output_of(query).partition("\n")[0] if device == "cuda" else "no GPU"
    return f"{gpu} and {machine()}, with {', '.join(versions)}"


def warm_up(contests: Sequence[Contest]) -> None:
    """lightly's peers go one at a time, since each takes all cores, and the GPU's memory would not hold them all."""
    pool = ThreadPoolExecutor(len(contests))
    compiling = [pool.submit(contest.warm_up, contest.steps) for contest in contests]
    pool.shutdown(wait=False)
    for contest in contests:
        contest.warm_up(contest.lightly)
    for each in compiling:
        each.result()


def show_table(contests: Sequence[Contest]) -> None:
    heading(f"{'Medians':<38}" + "".join(f"{contest.name:>10}" for contest in contests))
    table = [{"images/s": each.result.images_per_s.get(OURS, []), **each.result.rows} for each in contests]
    for row in dict.fromkeys(name for rows in table for name in rows):
        cells = [f"{statistics.median(rows[row]):.2f}" if rows.get(row) else "-" for rows in table]
        print(f"  {row:<36}" + "".join(f"{cell:>10}" for cell in cells))
    four = [each.result.rows.get("against the best without a loader") for each in contests if each.steps]
    if medians := [statistics.median(each) for each in four if each]:
        mean = statistics.geometric_mean(medians)
        print(f"  against the best of PyTorch's steps, the geometric mean of {len(medians)} works: {mean:.2f}")


def run(bench: Bench, options: argparse.Namespace) -> None:
    start, described = time.perf_counter(), describe_machine(options.device)
    print(f"On {described}.", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # or halted sides would keep the GPU's memory
    with contextlib.ExitStack() as stack:
        contests = [Contest(name, bench, options, stack) for name in options.works]
        warm_up(contests)
        for contest in contests:
            contest.measure()
            if options.json:
                works = {each.name: vars(each.result) for each in contests}
                options.json.write_text(
                    json.dumps({"machine": described, "set": options.set, "works": works}, indent=1)
                )
    show_table(contests)
    print(f"This took {time.perf_counter() - start:.0f} s.")
    if failed := [f"{each.name}, {side}" for each in contests for side in each.result.failures]:
        sys.exit(f"error: these sides failed: {'; '.join(failed)}")
