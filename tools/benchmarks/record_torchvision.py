"""Records what torchvision makes of given parameters, and how it draws them, and holds ssl-run to that record.

The record is of full-sized photographs and is thrown away. With --keep it is a small one, for the tests to use.
"""

import io
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch
from inputs import photographs
from measure import ROOT, Bench
from PIL import Image
from torchvision.io import decode_image
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

KEPT = ROOT / "tests/data/files/torchvision"
DRAWS = 40_000
JITTER = ["brightness", "contrast", "saturation", "hue"]

# Each edit, with the range of its parameter.
EDITS: dict[str, tuple[Callable[[Any, float], Any], float, float]] = {
    "brightness": (functional.adjust_brightness, 0.2, 1.8),
    "contrast": (functional.adjust_contrast, 0.2, 1.8),
    "saturation": (functional.adjust_saturation, 0.2, 1.8),
    "hue": (functional.adjust_hue, -0.5, 0.5),
    "grayscale": (lambda image, _: functional.rgb_to_grayscale(image, 3), 0, 0),
    "blur": (lambda image, sigma: functional.gaussian_blur(image, [2 * int(3 * sigma + 1) + 1] * 2, [sigma]), 0.1, 2),
    "solarize": (functional.solarize, 0.2, 0.8),
    "rotate": (lambda image, degrees: functional.rotate(image, degrees, InterpolationMode.BILINEAR), -180, 180),
}


def record_view(folder: Path, name: str, file: str, size: int, edits: list[str]) -> tuple[dict[str, Any], Any]:
    image = decode_image(str(folder / file)) / 255
    crop = v2.RandomResizedCrop(size, scale=(0.3 if name == "shrunk" else 0.02, 1)).make_params([image])
    view = functional.resized_crop(image, **crop, size=[size, size], antialias=True)
    mirrors = [name == "flip", name == "vertical_flip"]
    view = functional.horizontal_flip(view) if mirrors[0] else functional.vertical_flip(view) if mirrors[1] else view
    amounts = [(edit, round(random.uniform(*EDITS[edit][1:]), 3)) for edit in edits]
    for edit, amount in amounts:
        view = EDITS[edit][0](view, amount)
    if name == "normalize":
        view = functional.normalize(view, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    box = [crop[key] for key in ("left", "top", "width", "height")]
    return {"name": name, "file": file, "crop": box, "mirrors": mirrors, "edits": amounts}, view.permute(1, 2, 0)


def record_views(folder: Path, is_small: bool) -> list[dict[str, Any]]:
    files = ["0.png", "1.png"]
    for file, content in zip(files, photographs((31, 23) if is_small else (500, 375)), strict=True):
        Image.open(io.BytesIO(content)).save(folder / file)
    cases = [(name, [name] if name in EDITS else []) for name in ["resized_crop", "flip", "vertical_flip", *EDITS]]
    cases += [("normalize", []), ("in a row", [*random.sample(JITTER, 4), "blur"])]
    size, repeats = (10, 2) if is_small else (224, 10)
    made = [record_view(folder, name, file, size, edits) for name, edits in cases for file in files * (repeats // 2)]
    if not is_small:
        # A mosaic has as much fine detail as a photograph from a camera.
        pixels = numpy.tile(numpy.asarray(Image.open(folder / files[0])), (8, 8, 1))
        Image.fromarray(pixels).save(folder / "large.jpg", quality=90)
        made += [record_view(folder, "shrunk", "large.jpg", size, []) for _ in range(repeats)]
    numpy.save(folder / "views.npy", torch.stack([view for _, view in made]).numpy())
    return [case for case, _ in made]


def distribution(operations: str, shape: tuple[int, int], draws: list[dict[str, float]]) -> dict[str, Any]:
    """For each parameter, some values and the share of the draws that are no larger."""
    curves = {}
    for name in draws[0]:
        values = numpy.array([draw[name] for draw in draws])
        steps = numpy.unique(numpy.quantile(values, numpy.linspace(0.02, 0.98, 17), method="lower").round(5))
        curves[name] = [[float(step), round(float((values <= step).mean()), 4)] for step in steps]
    return {"operations": operations, "shape": shape, "curves": curves}


def record_distributions() -> list[dict[str, Any]]:
    def drawn(
        transform: v2.Transform, describe: Callable[[Any], dict[str, float]], shape: tuple[int, int]
    ) -> list[Any]:
        image = torch.empty(3, *shape)
        return [describe(transform.make_params([image])) for _ in range(DRAWS)]

    def of_crop(box: dict[str, int]) -> dict[str, float]:
        return {**box, "area": box["width"] * box["height"], "excess": box["width"] - box["height"]}

    def of_jitter(parameters: dict[str, Any]) -> dict[str, float]:
        order = sum(int(part) * 4**place for place, part in enumerate(parameters["fn_idx"]))
        return {"order": order, **{name: parameters[f"{name}_factor"] for name in JITTER}}

    made = []
    for shape, least in (((375, 500), 0.08), ((28, 28), 0.3), ((40, 300), 0.08)):
        draws = drawn(v2.RandomResizedCrop(8, scale=(least, 1)), of_crop, shape)
        made.append(distribution(f"resized_crop: {{scale: [{least}, 1]}}", shape, draws))
    for operations, transform, describe in (
        (
            "color_jitter: {p: 1, brightness: 1.5, contrast: 0.8, saturation: 0.4, hue: 0.2}",
            v2.ColorJitter(1.5, 0.8, 0.4, 0.2),
            of_jitter,
        ),
        ("blur: {p: 1, sigma: [0.1, 2]}", v2.GaussianBlur(13, (0.1, 2)), lambda each: {"blur": each["sigma"][0]}),
        ("rotate: {p: 1, degrees: [-10, 50]}", v2.RandomRotation((-10, 50)), lambda each: {"rotate": each["angle"]}),
    ):
        made.append(distribution(operations, (8, 8), drawn(transform, describe, (8, 8))))
    return made


def record(folder: Path, is_small: bool) -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    folder.mkdir(exist_ok=True)
    parts = {"views": record_views(folder, is_small), "distributions": record_distributions()}
    for name, items in parts.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))


def hold_to_record(bench: Bench, keeps: bool) -> None:
    folder = KEPT if keeps else bench.scratch
    record(folder, keeps)
    command = [str(bench.build / "tests/data/data_tests"), "--gtest_filter=Torchvision.*", "--gtest_brief=1"]
    sys.exit(subprocess.run(command, env=os.environ | {"TORCHVISION_RECORD": str(folder)}, check=False).returncode)
