"""Measures ssl-run. Runs that are compared take turns, and a figure is the median of the rounds, with its range."""

import argparse
import importlib.metadata
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import gpu_table
import hooks
import images
import in_python
import inputs
import methods
import packs
import pretrained
import races
import ranks
import scaling
import start_up
import streams
from measure import Bench, machine

# Each with what it measures, and its rounds unless the user says otherwise.
RACES = {
    "quick-start": (races.ON_FASHION_MNIST, "speed and memory, against tuned PyTorch and Lightning with lightly", 3),
    "simclr": (races.SIMCLR, "a ResNet-18 on JPEGs, against lightly and tuned PyTorch", 3),
    "timm": (races.TIMM, "the same with the trunk run by Python, against lightly", 3),
    "dino": (races.DINO, "a ViT-tiny with multi-crop on JPEGs, against lightly", 3),
    "dinov2": (races.DINOV2, "a ViT-small with multi-crop and masks on JPEGs, against lightly", 3),
}
OTHER_ROWS = {
    "default-hooks": (hooks.default_hooks, "the five default hooks' share of a step", 3),
    "launch": (start_up.launch, "the time to the first update, with the rehearsal", 3),
    "scaling": (scaling.scaling, "time and memory for ten times the images, steps and hooks", 3),
}
DETAILS = {
    "hooks": (hooks.all_hooks, "what saving and further stock hooks cost", 5),
    "dispatch": (hooks.dispatch, "the cost of an empty handler", None),
    "python": (in_python.python_hooks, "what hooks in Python cost", 3),
    "start-up": (start_up.start_up, "a refusal, a check of 100 hooks, and the rehearsal", 5),
    "packs": (packs.packs, "what verifying a pack adds to a start", 100),
    "ranks": (ranks.speed, "two ranks against one, beside DDP", 3),
    "shards": (ranks.memory, "the memory that sharding saves", 3),
    "views": (images.views, "the loader alone, against lightly and torchvision", 5),
    "large-jpegs": (images.large_photographs, "the loader on 12-megapixel JPEGs, against lightly", 3),
    "bucket": (streams.bucket, "the loader on shards in MinIO, against local ones and webdataset", 3),
    "parquet": (streams.parquet, "the loader on Parquet, against Hugging Face's datasets", 3),
    "index": (images.index, "a million files, and large shards", 5),
}
LIBRARIES = ("torch", "torchvision", "lightly", "lightning", "timm")

Action = Callable[[Bench, argparse.Namespace], object]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"found '{text}', expected a whole number above 0")
    return int(text)


def counts(text: str) -> tuple[int, ...]:
    if not all(word.isdecimal() for word in text.split(",")):
        raise argparse.ArgumentTypeError(f"found '{text}', expected whole numbers with commas between, as in 0,1,2")
    return tuple(map(int, text.split(",")))


def measure(bench: Bench, options: argparse.Namespace) -> None:
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    print(f"On {machine()}. The peers have {versions}.")
    for name in [*RACES, *OTHER_ROWS] if options.command == "table" else [options.command]:
        if name in RACES:
            races.run(RACES[name][0], bench, races.Changes(options.steps, options.workers, tuple(options.peer)))
        else:
            (OTHER_ROWS | DETAILS)[name][0](bench)


def make_photographs(_: Bench, options: argparse.Namespace) -> None:
    if options.folder.exists():
        sys.exit(f"error: {options.folder} is there already\n  fix: name a new folder")
    inputs.fill_folder(options.folder, options.count, inputs.photographs())


def hold_to_torchvision(bench: Bench, options: argparse.Namespace) -> None:
    # Only this may load PyTorch here. Otherwise this process would share the peers' pages, and lower their memory.
    import record_torchvision

    record_torchvision.hold_to_record(bench, options.keep)


def score_methods(bench: Bench, options: argparse.Namespace) -> None:
    methods.score(bench, options.methods, options.out)


def score_pretrained(bench: Bench, options: argparse.Namespace) -> None:
    pretrained.score(bench, options.out, options.set)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--fashion-mnist", type=Path, help=argparse.SUPPRESS)
    parser.set_defaults(rounds=1, steps=None, workers=(), peer=[])
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, action: Action, text: str, rounds: int | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(action=action)
        if rounds:
            command.add_argument("--rounds", type=positive, default=rounds, metavar="N", help=f"default: {rounds}")
        return command

    add("table", measure, f"the {len(RACES) + len(OTHER_ROWS)} that follow", 3)
    for name, (_, text, rounds) in RACES.items():
        race = add(name, measure, text, rounds)
        race.add_argument("--steps", type=positive, metavar="N", help="how many are timed")
        race.add_argument("--workers", type=counts, default=(), metavar="N,N", help="run each peer with each count")
        further = "a further peer, which prints 'N images/s'; {data} stands for the images; repeatable"
        race.add_argument("--peer", action="append", default=[], metavar="COMMAND", help=further)
    for name, (_, text, usual_rounds) in (OTHER_ROWS | DETAILS).items():
        add(name, measure, text, usual_rounds)

    gpu = add("gpu", gpu_table.run, "five works on a GPU, against lightly and PyTorch without a loader", 3)
    gpu_table.add_options(gpu)
    folder = add("photographs", make_photographs, "make a folder of JPEGs, to run a side by hand")
    folder.add_argument("folder", type=Path)
    folder.add_argument("--count", type=positive, default=4096, metavar="N", help="default: 4096")
    record = add("torchvision", hold_to_torchvision, "hold the views' operations to the real library")
    record.add_argument("--keep", action="store_true", help="write the small record that the tests use")
    scores = add("methods", score_methods, "train each method on Fashion-MNIST, as tools/score-methods does")
    scores.add_argument("methods", nargs="*", metavar="METHOD", help="default: all")
    scores.add_argument("--out", type=Path, default=Path("runs/methods"), help="default: runs/methods")
    trial = add("continue", score_pretrained, "score configs/continue.yaml against the weights that it starts from")
    trial.add_argument("--out", type=Path, default=Path("runs/bench-continue"), help="default: runs/bench-continue")
    trial.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for ssl-run; repeatable")
    return parser


def main() -> None:
    options = make_parser().parse_args()
    build = options.build.resolve()
    in_python.use_this_python()
    # In the build folder, since /tmp may be in memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as scratch:
        options.action(Bench(build, options.fashion_mnist, Path(scratch), options.rounds), options)


if __name__ == "__main__":
    main()
