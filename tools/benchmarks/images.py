"""Measures the data path: `views` against lightly and torchvision, and `index` on a million files and on shards."""

import argparse
import io
import itertools
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import show

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIMCLR_VIEW = [
    {"resized_crop": {"scale": [0.08, 1]}},
    "flip",
    {"color_jitter": {"p": 0.8, "brightness": 0.8, "contrast": 0.8, "saturation": 0.8, "hue": 0.2}},
    {"grayscale": {"p": 0.2}},
    {"blur": {"p": 0.5, "sigma": [0.1, 2]}},
    {"normalize": {"mean": MEAN, "std": STD}},
]
FILES = 512
SECONDS = 2.0


def photographs(size: tuple[int, int]) -> list[bytes]:
    """The two that come with scikit-learn, as JPEG files of quality 90."""
    from PIL import Image
    from sklearn.datasets import load_sample_images

    def encoded(pixels: object) -> bytes:
        file = io.BytesIO()
        Image.fromarray(pixels).resize(size).save(file, "JPEG", quality=90)
        return file.getvalue()

    return [encoded(pixels) for pixels in load_sample_images().images]


def write_config(file: Path, data: Path, size: int, batch: int) -> Path:
    method = {"views": [{"repeat": 2, "operations": SIMCLR_VIEW}]}
    data_section = {"train": str(data), "image_size": size}
    file.write_text(json.dumps({"data": data_section, "method": method, "train": {"batch_size": batch}}))
    return file


def peers() -> dict[str, Callable[[Path], object]]:
    """Each makes the same two views of a file, and does not even gather them into a batch."""
    import torch
    from lightly.transforms import SimCLRTransform
    from PIL import Image
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    both = SimCLRTransform(input_size=224)
    colour = v2.RandomApply([v2.ColorJitter(brightness=0.8, contrast=0.8, saturation=0.8, hue=0.2)], p=0.8)
    blur = v2.RandomApply([v2.GaussianBlur(kernel_size=13, sigma=(0.1, 2))], p=0.5)
    geometry = [v2.RandomResizedCrop(224, scale=(0.08, 1)), v2.RandomHorizontalFlip()]
    ending = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    one = v2.Compose([*geometry, colour, v2.RandomGrayscale(p=0.2), blur, *ending])

    def with_torchvision(file: Path) -> object:
        image = decode_image(str(file))
        return one(image), one(image)

    return {"lightly": lambda file: both(Image.open(file).convert("RGB")), "torchvision": with_torchvision}


def rate_of(work: Callable[[Path], object], files: list[Path]) -> float:
    work(files[0])
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        work(files[done % len(files)])
        done += 1
    return done / (time.perf_counter() - start)


def views(build: Path, scratch: Path, rounds: int) -> None:
    (folder := scratch / "photographs").mkdir()
    files = [folder / f"{number}.jpg" for number in range(FILES)]
    for file, content in zip(files, itertools.cycle(photographs((500, 375)))):
        file.write_bytes(content)
    config = write_config(scratch / "views.yaml", folder, 224, 64)
    cores = sorted(os.sched_getaffinity(0))
    theirs = peers()

    def ours(workers: int, what: str) -> float:
        """A worker and the thread that waits for it share one core."""
        os.sched_setaffinity(0, cores[:workers])
        command = [str(build / "tools/benchmarks/loader_benchmark"), str(config), str(workers), str(SECONDS), what]
        return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[0])

    def one_round() -> dict[str, float]:
        rates = {"two workers on two cores": ours(2, "floats"), "one worker on one core": ours(1, "floats")}
        rates |= {"the same as bytes, for a GPU": ours(1, "bytes"), "decoding alone": ours(1, "decoding")}
        return rates | {name: rate_of(work, files) for name, work in theirs.items()}

    results = [one_round() for _ in range(rounds)]
    for name in results[0]:
        show(name, [each[name] for each in results], "images/s", 0)
    one, two = "one worker on one core", "two workers on two cores"
    ratios = [each[one] / max(each[peer] for peer in theirs) for each in results]
    show("one worker against the faster peer", ratios, "times")
    show("two workers against one", [each[two] / each[one] for each in results], "times")
    show("one worker against decoding alone", [100 * each[one] / each["decoding alone"] for each in results], "%", 0)


def cost_of(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and megabytes at the peak. A child inherits its parent's peak, so a small process starts it."""
    starter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", starter, *command], stdout=subprocess.PIPE, check=True)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def fill_folder(folder: Path, files: int, classes: int, content: bytes) -> None:
    """Names are as long as ImageNet's. Every hundred are links to one file, which spares the disk."""
    for number in range(files):
        name = f"n{number * classes // files:08}"
        place = folder / name if classes > 1 else folder
        file = place / f"{name}_{number:07}.JPEG"
        if number % 100 == 0:
            place.mkdir(parents=True, exist_ok=True)
            (original := file).write_bytes(content)
        else:
            file.hardlink_to(original)


def fill_shard(shard: Path, images: int, content: bytes) -> None:
    with tarfile.open(shard, "w") as archive:
        for number in range(images):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def index(build: Path, scratch: Path, rounds: int) -> None:
    tiny, photograph = photographs((32, 24))[0], photographs((500, 375))[0]
    for name, files, classes in (
        ("class folders", 10**5, 100),
        ("class folders", 10**6, 1000),
        ("one folder", 10**6, 1),
    ):
        fill_folder(folder := scratch / f"{files}-{classes}", files, classes, tiny)
        config = write_config(scratch / "index.yaml", folder, 32, 64)
        check: list[str | Path] = [build / "bin/ssl-run", "check", config, "--out", scratch / "out"]
        seconds, megabytes = zip(*[cost_of(check) for _ in range(rounds + 1)][1:], strict=True)
        show(f"check of {files:,} files in {name}", seconds, "s")
        show("  its peak memory", megabytes, "MB", 0)
    for images in (1000, 10000):
        fill_shard(shard := scratch / f"{images}.tar", images, photograph)
        config = write_config(scratch / "shard.yaml", shard, 32, 64)
        _, peak = cost_of([build / "tools/benchmarks/loader_benchmark", config, "2", "10", "floats"])
        show(f"peak memory of loading a shard of {shard.stat().st_size / 1e6:.0f} MB for 10 s", [peak], "MB", 0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("what", choices=("views", "index"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        (views if arguments.what == "views" else index)(build, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
