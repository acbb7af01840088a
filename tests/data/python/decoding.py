"""The pixels that ssl-run makes its views from, by way of tests/data/decode_image.cpp."""

import json
import subprocess
import tempfile
from dataclasses import dataclass

import numpy as np
from support import PROGRAM, sets

DECODE_IMAGE = PROGRAM.parents[1] / "tests/decode_image"


@dataclass
class Decoded:
    name: str
    pixels: np.ndarray | None = None  # [height, width, channels]
    fault: str = ""  # of a bad image
    format: str = ""
    left: int = 0
    top: int = 0
    shrink: int = 1


def decode(data, *settings, box=None, shrink=1):
    """Each image of the data by its name, in order. `box` is (left, top, width, height)."""
    wanted = [f"--shrink={shrink}", *([f"--box={','.join(map(str, box))}"] if box else [])]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [DECODE_IMAGE, data, folder, *sets(*settings), *wanted],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        assert done.returncode == 0, done.stderr
        images = [Decoded(**json.loads(line)) for line in done.stdout.splitlines()]
        for index, image in enumerate(images):
            image.pixels = None if image.fault else np.load(f"{folder}/{index}.npy")
    return {image.name: image for image in images}


def pixels_of(data, *settings):
    """Of data whose images must all be good."""
    images = decode(data, *settings)
    assert not {name: image.fault for name, image in images.items() if image.fault}
    return {name: image.pixels for name, image in images.items()}
