"""The loader on data that must be downloaded or unpacked, against local files, webdataset and datasets."""

import os
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from images import loading
from inputs import fill_shard, photographs
from measure import CONFIGS, Bench, Command, cost_of, heading, output_of, peer, rate_printed_by, ratios, show
from object_store import BUCKET, bucket_of

SHARDS = 40
IMAGES_EACH = 200
SECONDS = 8
DELAY = 0.05
SMALL_CACHE = {"size_gb": 0.15}  # under a third of the data
SHUFFLE_BUFFER = 500


def loader(bench: Bench, seconds: int, cache: Mapping[str, float], **keys: object) -> Command:
    """It starts with an empty cache."""
    folder = bench.scratch / "cache"
    shutil.rmtree(folder, ignore_errors=True)
    data = {"image_size": 224, "cache": {"folder": str(folder), **cache}, **keys}
    return loading(bench, bench.config(CONFIGS / "simclr.yaml", data=data), 1, seconds, "floats")


def rate_of(bench: Bench, cache: Mapping[str, float], **keys: object) -> float:
    return float(output_of(loader(bench, SECONDS, cache, **keys)).split()[0])


def compare(bench: Bench, local: Path, streamed: Mapping[str, Callable[[], float]], library: str, data: str) -> None:
    on_disk = "plain shards on the local disk"
    theirs = partial(rate_printed_by, peer("library_streams", library, data, str(SECONDS)))
    sides: dict[str, Callable[[], float]] = {on_disk: partial(rate_of, bench, {}, train=str(local)), **streamed}
    rates = bench.in_turns(sides | {library: theirs})
    for name, values in rates.items():
        show(name, values, "images/s", 0)
        if name in streamed:
            show("  against the local disk", [100 * each for each in ratios(values, rates[on_disk])], "%", 0)
            show(f"  against {library}", ratios(values, rates[library]), "times", 1)


def fill_shards(bench: Bench) -> Path:
    folder = bench.scratch / "shards"
    folder.mkdir()
    contents = photographs()
    for number in range(SHARDS):
        fill_shard(folder / f"{number:02}.tar", IMAGES_EACH, contents[number % len(contents)])
    return folder


def bucket(bench: Bench) -> None:
    heading(f"Two SimCLR views of each JPEG on one core, from MinIO on another core, {1000 * DELAY:.0f} ms away")
    cores = sorted(os.sched_getaffinity(0))
    shards = fill_shards(bench)
    os.sched_setaffinity(0, cores[1:] or cores)
    with bucket_of(shards, bench.scratch, DELAY) as url:
        os.sched_setaffinity(0, cores[:1])
        ours = partial(rate_of, bench, train=f"s3://{BUCKET}")
        streamed = {
            "the cache holds it all": partial(ours, {}),
            "a small cache, with a shuffle buffer": partial(ours, SMALL_CACHE, shuffle_buffer=SHUFFLE_BUFFER),
            "a small cache, fully shuffled": partial(ours, SMALL_CACHE),
        }
        compare(bench, shards, streamed, "webdataset", f"{url}/{{00..{SHARDS - 1}}}.tar")

        def peak(repeats: int) -> float:
            """With fewer shards, the cache would hold them all, so each is named several times."""
            train = "::".join([f"s3://{BUCKET}/"] * repeats)
            return cost_of(loader(bench, 4, SMALL_CACHE, train=train, shuffle_buffer=SHUFFLE_BUFFER))[1]

        peaks = bench.in_turns({SHARDS * repeats: partial(peak, repeats) for repeats in (1, 10)})
        for count, values in peaks.items():
            show(f"peak memory with {count} shards", values, "MB", 0)
    os.sched_setaffinity(0, cores)


def parquet(bench: Bench) -> None:
    heading("Two SimCLR views of each JPEG on one core, from Parquet")
    cores = sorted(os.sched_getaffinity(0))
    shards = fill_shards(bench)
    file = str(bench.scratch / "images.parquet")
    os.environ |= {"HF_HOME": str(bench.scratch / "hub"), "HF_HUB_OFFLINE": "1"}
    output_of(peer("write_parquet", shards, file))
    os.sched_setaffinity(0, cores[:1])
    ours = partial(rate_of, bench, train=file)
    streamed = {
        "the cache holds it all": partial(ours, {}),
        "a small cache, with a shuffle buffer": partial(ours, SMALL_CACHE, shuffle_buffer=SHUFFLE_BUFFER),
    }
    compare(bench, shards, streamed, "datasets", file)
    os.sched_setaffinity(0, cores)
