"""Makes two 224-pixel SimCLR views of each JPEG on one thread, and does not even gather them into a batch."""

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path

import torch
from lightly.transforms import SimCLRTransform
from torchvision.io import decode_image
from torchvision.transforms import v2

from .harness import read_with_pil

Work = Callable[[Path], object]


def with_lightly() -> Work:
    both = SimCLRTransform(input_size=224)
    return lambda file: both(read_with_pil(file))


def with_torchvision() -> Work:
    colour = v2.RandomApply([v2.ColorJitter(brightness=0.8, contrast=0.8, saturation=0.8, hue=0.2)], p=0.8)
    blur = v2.RandomApply([v2.GaussianBlur(kernel_size=13, sigma=(0.1, 2))], p=0.5)
    geometry = [v2.RandomResizedCrop(224, scale=(0.08, 1)), v2.RandomHorizontalFlip()]
    ending = [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
    one = v2.Compose([*geometry, colour, v2.RandomGrayscale(p=0.2), blur, *ending])

    def both(file: Path) -> object:
        image = decode_image(str(file))
        return one(image), one(image)

    return both


def main() -> None:
    libraries = {"lightly": with_lightly, "torchvision": with_torchvision}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()
    torch.set_num_threads(1)
    work = libraries[options.library]()
    chosen = itertools.cycle(sorted(options.folder.iterdir()))
    work(next(chosen))
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < options.seconds:
        work(next(chosen))
        done += 1
    print(f"{done / (time.perf_counter() - start):.1f} images/s")


if __name__ == "__main__":
    main()
