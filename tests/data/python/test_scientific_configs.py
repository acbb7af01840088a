"""The configs under configs/scientific, and those that data scan suggests, on files as each field has them."""

import re
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.visualization import AsinhStretch, AsymmetricPercentileInterval
from decoding import pixels_of
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_modality_lut, apply_windowing
from science import operations_of, reflectances, stars, write_geotiff
from support import CHECKOUT, curve, scan, sets, ssl_run, tiny_config


def write_cutouts():
    Path("data").mkdir()
    for number in range(16):
        pixels = stars(72, 3, number)
        pixels[:3, :9] = np.nan
        fits.writeto(f"data/{number:02}.fits", pixels.transpose(2, 0, 1))


def write_scenes():
    for number in range(2):
        pixels = reflectances(600, 700, 13, number)
        pixels[..., 10] = 0
        pixels[:40] = 0
        write_geotiff(f"data/{number}.tif", pixels, tiled=True, nodata=0)


def write_radiographs(**attributes):
    Path("data").mkdir()
    for number in range(16):
        file = Dataset()
        file.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
        file.set_pixel_data(reflectances(260, 240, 1, number)[..., 0] % 4096, "MONOCHROME2", 12)
        file.update(attributes)
        file.save_as(f"data/{number:02}.dcm", enforce_file_format=True)


def write_windowed_radiographs():
    write_radiographs(RescaleSlope=2, RescaleIntercept=-1024, WindowCenter=[600, 50], WindowWidth=[2000, 300])


def write_cells():
    np.save("data.npy", np.stack([reflectances(24, 24, 5, number) for number in range(16)]))
    Path("data").symlink_to("data.npy")


@pytest.mark.parametrize(
    ("config", "write", "settings", "operations"),
    [
        ("sky-survey", write_cutouts, [], {"quarter_turn", "noise"}),
        ("satellite", write_scenes, [], {"quarter_turn"}),
        ("x-rays", write_radiographs, [], {"rotate"}),
        ("x-rays", write_windowed_radiographs, ["data.clip=", "data.window=file"], {"rotate"}),
    ],
)
def test_each_example_trains_without_a_warning(config, write, settings, operations):
    write()
    short = sets("data.train=data", "train={batch_size: 4, max_steps: 2, threads: 1}", *settings)
    output = ssl_run(CHECKOUT / f"configs/scientific/{config}.yaml", *short, "--out", "out", "--no-rehearsal")
    assert "warning" not in output
    assert np.isfinite(curve("out")).tolist() == [True, True]
    assert operations <= operations_of("out")
    assert not {"grayscale", "solarize"} & operations_of("out")


def test_a_cutout_is_stretched_as_astropy_does_it():
    write_cutouts()
    got = pixels_of("data", "data.clip.percentiles=[1,99.9]", "data.asinh=0.1")["03.fits"]
    values = fits.getdata("data/03.fits").transpose(1, 2, 0).astype("float64")
    expected = (AsinhStretch(0.1) + AsymmetricPercentileInterval(1, 99.9))(values)
    assert_allclose(got[np.isfinite(values)], expected[np.isfinite(values)], atol=1e-6)


def test_a_files_window_is_pydicoms():
    write_windowed_radiographs()
    file = dcmread("data/03.dcm")
    shown = apply_windowing(apply_modality_lut(file.pixel_array, file), file)
    assert 0.02 < np.mean(shown == shown.max()) < 0.5
    got = pixels_of("data", "data.window=file")["03.dcm"][..., 0]
    assert_allclose(got, (shown + 1024) / (2 * 4095), atol=1e-6)


@pytest.mark.parametrize("name", ["a.fits", "a.npy"])
def test_a_huge_fits_or_npy_file_has_tiles(name):
    """Most of the file is a hole."""
    Path("data").mkdir()
    side, first = 20000, np.arange(1, 101, dtype="int16")
    if name == "a.npy":
        np.lib.format.open_memmap("data/a.npy", "w+", "int16", (side, side))[0, :100] = first
    else:
        header = fits.Header({"SIMPLE": True, "BITPIX": 16, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side})
        with Path("data/a.fits").open("wb") as file:
            file.write(header.tostring().encode() + first.astype(">i2").tobytes())
            file.truncate(2880 * (2 + 2 * side * side // 2880))
    assert "data.tile_size" in ssl_run("check", tiny_config(), "--set=data.train=data", status=2)
    settings = sets("data.train=data", "data.tile_size=100", "train.max_steps=1")
    output = ssl_run(tiny_config(), *settings, "--out", "out", "--no-rehearsal")
    assert "on 40000 images" in output
    assert "takes decoding" not in output


def test_tiles_of_fits_and_npy_files_are_the_pixels_of_their_place():
    Path("data").mkdir()
    pixels = stars(50, 2)
    fits.writeto("data/a.fits", pixels.transpose(2, 0, 1))
    np.save("data/b.npy", pixels)
    np.save("data/c.npy", pixels.astype("float64"))
    Path("data/list.txt").write_text("a.fits\nb.npy\nc.npy\n")
    tiles = pixels_of("data/list.txt", "data.tile_size=20")
    for name in ("a.fits", "b.npy", "c.npy"):
        assert_array_equal(tiles[f"{name}@30,20"], pixels[20:40, 30:])


@pytest.mark.parametrize(
    ("write", "settings", "expected"),
    [
        (write_cutouts, [], ["kind: sky", "percentiles: [1, 99.9]", "asinh: 0.1"]),
        (write_scenes, [], ["kind: satellite", "bands: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13]", "center:"]),
        (write_scenes, ["data.tile_size=64", "data.bands=[4,3,2]"], ["tile_size: 64", "bands: [4, 3, 2]", "center:"]),
        (write_radiographs, [], ["kind: medical", "percentiles: [0.5, 99.5]"]),
        (write_windowed_radiographs, [], ["kind: medical", "window: file"]),
        (write_cells, [], ["per_band: true"]),
        (write_cells, ["data.range=[0,3000]"], ["range: [0, 3000]"]),
    ],
)
def test_what_scan_suggests_passes_check_without_a_warning(write, settings, expected):
    write()
    suggested = scan("data", *settings)["suggested"]
    assert [text for text in expected if text not in suggested] == []
    assert ssl_run("data", "scan", "data", *sets(*settings)).rstrip().endswith(suggested.rstrip())
    Path("run.yaml").write_text(f"extends: {tiny_config()}\n{suggested}")
    few = ["train.batch_size=2", "data.train=data"]
    assert "warning" not in ssl_run("check", "run.yaml", *sets(*few))


def test_the_suggested_window_and_normalization_are_those_of_the_pixels():
    pixels = reflectances(90, 80, 4)
    pixels[:30] = 65535
    write_geotiff("data/a.tif", pixels, nodata=65535)
    suggested = scan("data")["suggested"]
    center, width, means = (re.search(rf"{key}: \[?([^\]\n]*)", suggested)[1] for key in ("center", "width", "mean"))
    low, high = np.percentile(pixels[30:], [1, 99])
    assert_allclose([float(center), float(width)], [(low + high) / 2, high - low], rtol=1e-4)
    levels = np.clip((np.where(pixels == 65535, 0, pixels) - low) / (high - low), 0, 1)
    assert_allclose(np.array(means.split(","), float), levels.mean((0, 1)), rtol=2e-3)


def test_scan_suggests_tiles_a_fill_fast_decoding_or_nothing():
    write_geotiff("scene/a.tif", np.zeros((2100, 2100, 1), "uint8"))
    assert "tile_size: 256" in scan("scene")["suggested"]
    pixels = stars(20, 1)
    pixels[0, 0] = np.nan
    write_geotiff("holes/a.tif", pixels)
    assert "fill: 0" in scan("holes", status=1)["suggested"]
    for folder, side in (("large", 1600), ("small", 300)):
        Path(folder).mkdir()
        Image.linear_gradient("L").resize((side, side)).convert("RGB").save(f"{folder}/a.jpg")
    assert scan("large")["suggested"].split() == ["data:", "jpeg_decoding:", "fast"]
    assert not scan("small")["suggested"]


def test_start_up_warns_of_photographic_views_for_fits():
    write_cutouts()
    words = ["check", tiny_config(), "--set=data.train=data"]
    assert "Set data.kind to sky" in ssl_run(*words)
    for setting in ("data.kind=photo", "data.asinh=1", "method.views=[[color_jitter], [color_jitter]]"):
        assert "data.kind" not in ssl_run(*words, *sets(setting))


def test_embed_and_export_know_a_runs_bands_and_tiles():
    write_scenes()
    keys = sets("data.train=data", "data.tile_size=256", "data.image_size=16", "data.bands=[4,8]", "data.asinh=0.1")
    ssl_run(tiny_config(), *keys, "--out", "out")
    ssl_run("embed", "out", "--data", "data", "--to", "features.npy")
    assert len(np.load("features.npy")) == 18
    assert "after the run's data.bands, data.asinh" in ssl_run("export", "out", "--to", "trunk.safetensors")
