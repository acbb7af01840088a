"""The data path alone: views against lightly's and torchvision's, and a million files or a shard."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from inputs import THUMBNAIL_SIZE, camera_photographs, fill_folder, fill_shard, photographs
from measure import CONFIGS, Bench, Command, cost_of, heading, output_of, peer, rate_printed_by, ratios, show

FILES = 512
SECONDS = 2
LARGE_SECONDS = 4
LIBRARIES = ("lightly", "torchvision")


def config_for(bench: Bench, data: Path, size: int) -> Path:
    return bench.config(CONFIGS / "simclr.yaml", data={"train": str(data), "image_size": size})


def loading(bench: Bench, config: Path, workers: int, seconds: int, what: str) -> Command:
    return [bench.build / "tools/loader_benchmark", config, str(workers), str(seconds), what]


def views(bench: Bench) -> None:
    heading("Two SimCLR views of 224 pixels from each JPEG")
    folder = fill_folder(bench.scratch / "photographs", FILES, photographs())
    config = config_for(bench, folder, 224)
    cores = sorted(os.sched_getaffinity(0))

    def ours(workers: int, what: str) -> float:
        """A worker and the thread that waits for it share one core."""
        os.sched_setaffinity(0, cores[:workers])
        return float(output_of(loading(bench, config, workers, SECONDS, what)).split()[0])

    def theirs(library: str) -> float:
        os.sched_setaffinity(0, cores[:1])
        return rate_printed_by(peer("library_views", library, folder, str(SECONDS)))

    one, two, decoding = "one worker on one core", "two workers on two cores", "decoding alone"
    sides: dict[str, Callable[[], float]] = {
        two: partial(ours, 2, "floats"),
        one: partial(ours, 1, "floats"),
        "the same as bytes, for a GPU": partial(ours, 1, "bytes"),
        decoding: partial(ours, 1, "decoding"),
    }
    rates = bench.in_turns(sides | {library: partial(theirs, library) for library in LIBRARIES})
    for name, values in rates.items():
        show(name, values, "images/s", 0)
    faster = [max(each) for each in zip(*(rates[library] for library in LIBRARIES), strict=True)]
    show("one worker against the faster peer", ratios(rates[one], faster), "times")
    show("two workers against one", ratios(rates[two], rates[one]), "times")
    show("one worker against decoding alone", [100 * each for each in ratios(rates[one], rates[decoding])], "%", 0)


def large_photographs(bench: Bench) -> None:
    cores = sorted(os.sched_getaffinity(0))
    for progressive in (False, True):
        contents = camera_photographs(progressive)
        kind = "progressive" if progressive else "baseline"
        megabytes = sum(map(len, contents)) / len(contents) / 1e6
        heading(f"Two SimCLR views of 224 pixels from each {kind} JPEG of 12 megapixels and {megabytes:.1f} MB")
        folder = fill_folder(bench.scratch / kind, 64, contents)
        packed = bench.scratch / f"{kind}.images"
        output_of(bench.command("data", "pack", folder, "--to", packed, "--shorter-side", "448"))

        def ours(data: Path, decoding: str) -> float:
            keys = {"train": str(data), "image_size": 224, "jpeg_decoding": decoding}
            config = bench.config(CONFIGS / "simclr.yaml", data=keys, train={"batch_size": 8})
            return float(output_of(loading(bench, config, 0, LARGE_SECONDS, "floats")).split()[0])

        sides: dict[str, Callable[[], float]] = {
            "lightly": partial(rate_printed_by, peer("library_views", "lightly", folder, str(LARGE_SECONDS))),
            "ssl-run": partial(ours, folder, "exact"),
            "with data.jpeg_decoding: fast": partial(ours, folder, "fast"),
            "after data pack --shorter-side 448": partial(ours, packed, "exact"),
        }
        os.sched_setaffinity(0, cores[:1])
        rates = bench.in_turns(sides)
        os.sched_setaffinity(0, cores)
        for name, values in rates.items():
            show(name, values, "images/s", 1)
            if name != "lightly":
                show("  against lightly, each on one core", ratios(values, rates["lightly"]), "times")


def index(bench: Bench) -> None:
    heading("Large data sets")
    for name, files, classes in (
        ("class folders", 10**5, 100),
        ("class folders", 10**6, 1000),
        ("one folder", 10**6, 1),
    ):
        folder = fill_folder(bench.scratch / f"{files}-{classes}", files, photographs(THUMBNAIL_SIZE), classes)
        check = bench.command("check", config_for(bench, folder, 32), "--out", bench.out)
        seconds, megabytes = zip(*[cost_of(check) for _ in range(bench.rounds + 1)][1:], strict=True)
        show(f"check of {files:,} files in {name}", seconds, "s")
        show("  its peak memory", megabytes, "MB", 0)
    for images in (1000, 10000):
        shard = fill_shard(bench.scratch / f"{images}.tar", images, photographs()[0])
        _, peak = cost_of(loading(bench, config_for(bench, shard, 32), 2, 10, "floats"))
        show(f"peak memory of loading a shard of {shard.stat().st_size / 1e6:.0f} MB for 10 s", [peak], "MB", 0)
