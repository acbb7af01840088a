"""Generated scientific images, and the reading of a run's config."""

import re
import warnings
from pathlib import Path

import numpy as np
import rasterio

GEOREFERENCE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 4600000)}


def open_geotiff(path, height, width, bands, dtype, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return rasterio.open(path, "w", "GTiff", width, height, bands, dtype=dtype, **GEOREFERENCE | options)


def write_geotiff(path, pixels, **options):
    """`pixels` is [height, width, bands]."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with open_geotiff(path, *pixels.shape, pixels.dtype, **options) as file:
            file.write(pixels.transpose(2, 0, 1))


def reflectances(height, width, bands, seed=0, dtype="uint16"):
    random = np.random.default_rng(seed)
    return (random.gamma(4, 200, (height, width, bands)) * np.linspace(1, 2, bands)).astype(dtype)


def stars(side, bands, seed=0):
    """Noise about zero, and a few bright sources."""
    random = np.random.default_rng(seed)
    pixels = random.normal(0, 0.02, (side, side, bands))
    y, x = np.mgrid[:side, :side]
    for _ in range(3):
        top, left = random.uniform(4, side - 4, 2)
        pixels += np.exp(-((y - top) ** 2 + (x - left) ** 2) / 6)[..., None] * random.uniform(2, 30, bands)
    return pixels.astype("float32")


def operations_of(out):
    """The names of the views' operations in a run's resolved config."""
    text = Path(out, "config.yaml").read_text()
    return set(re.findall(r"- (\w+):", text[text.index("views:") : text.index("trunk:")])) - {"repeat"}
