"""One file that differs from the rest, and choices about pixels that a packed file or an export would make final."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rasterio
from decoding import pixels_of
from science import reflectances, write_geotiff
from support import PROGRAM, scan, sets, ssl_run, tiny_config

ONE_BY_ONE = ("data.range=[0, 4000]", "data.image_size=16", "data.kind=satellite")


def write_scenes(count, side, bands, folder="scenes", **options):
    for number in range(count):
        write_geotiff(f"{folder}/{number:03}.tif", reflectances(side, side, bands, number), **options)


def test_a_scene_with_other_bands_is_refused_before_its_tiles_are_reached():
    write_scenes(100, 16, 6)
    write_geotiff("scenes/050.tif", reflectances(16, 16, 5))
    write_geotiff("scenes/051.tif", reflectances(16, 16, 5))
    said = ssl_run("check", tiny_config(), *sets("data.train=scenes", "data.tile_size=8", *ONE_BY_ONE), status=2)
    assert "051.tif@0,0 has 5 channels" in said


@pytest.mark.parametrize("settings", [(), ("data.tile_size=8",)])
def test_the_background_check_names_other_bands_and_nan_in_a_tile(settings):
    write_scenes(8, 16, 6)
    # A run that trained on the odd one could fail there first, so it is only evaluated on, and late.
    for label in ("field", "town"):
        for number in range(50):
            write_geotiff(f"known/{label}/x{number:03}.tif", reflectances(16, 16, 6, dtype="float32"))
    odd = reflectances(16, 16, 6 if settings else 5, dtype="float32")
    odd[9, 9] = np.nan if settings else 0
    write_geotiff("known/field/x001.tif", odd)
    keys = (
        "data.train=scenes",
        "data.eval_train=known",
        "data.holdout=0.1",
        "train.epochs=9999",
        "eval.knn.every_epochs=9999",
    )
    words = [PROGRAM, tiny_config(), "--no-rehearsal", *sets(*keys, *ONE_BY_ONE, *settings)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        assert any("x001.tif" in line and "mend it now" in line for line in run.stderr)
        run.kill()


def test_packing_anew_is_refused_until_each_guess_about_pixels_is_settled():
    pixels = reflectances(16, 16, 2)
    pixels[:4] = 65535
    write_geotiff("scenes/a.tif", pixels, nodata=65535)
    pack = ("data", "pack", "scenes", "--to", "tiles.images", *sets("data.tile_size=8"))
    assert "Set data.no_data.fill" in ssl_run(*pack, status=2)
    assert not Path("tiles.images").exists()
    ssl_run(*pack, *sets("data.no_data.fill=7"))
    assert (pixels_of("tiles.images")["a.tif@0,0"][:4] == 7).all()


def test_bands_alone_are_applied_when_packing():
    write_scenes(2, 16, 6)
    ssl_run("data", "pack", "scenes", "--to", "two.images", *sets("data.bands=[4, 2]"))
    np.testing.assert_array_equal(pixels_of("two.images")["000.tif"], reflectances(16, 16, 6)[..., [3, 1]])


def test_packed_tiles_are_held_out_with_their_whole_scene():
    for label in ("field", "town"):
        write_scenes(4, 32, 2, f"scenes/{label}")
    ssl_run("data", "pack", "scenes", "--to", "tiles.images", *sets("data.tile_size=8"))
    said = ssl_run("check", tiny_config(), *sets("data.train=tiles.images", "data.holdout=0.3", *ONE_BY_ONE))
    assert "96 images as 2x16x16, and 32 to test on" in said


def test_a_value_that_is_scaled_to_the_mark_for_no_data_is_kept():
    pixels = np.full((8, 8, 1), 100, np.uint16)
    pixels[0] = 0
    write_geotiff("scenes/a.tif", pixels)
    with rasterio.open("scenes/a.tif", "r+") as file:
        file.scales, file.offsets = [0.5], [-50]
    found = pixels_of("scenes", "data.tiff_scale=apply", "data.no_data.value=0", "data.no_data.fill=-7")["a.tif"]
    np.testing.assert_array_equal(found, np.where(pixels == 0, -7, 0))


def test_arrays_that_may_be_batches_are_refused_with_both_ways_out():
    Path("arrays").mkdir()
    for number in range(2):
        np.save(f"arrays/{number}.npy", np.zeros((50, 28, 28), np.uint8))
    assert "could be 50 images of 28x28" in ssl_run("data", "scan", "arrays", status=2)
    assert scan("arrays", "data.formats=[npy]")["good"] == 2
    assert scan("arrays/0.npy::arrays/1.npy")["good"] == 100


def test_the_exported_processor_leaves_stretched_values_alone():
    write_scenes(8, 32, 3)
    settings = ("data.train=scenes", "data.range=[0, 4000]", "trunk.name=resnet18", "trunk.widths=", "train.epochs=1")
    ssl_run(tiny_config(), "--out", "run", "--no-rehearsal", *sets(*settings))
    assert "data.range" in ssl_run("export", "run", "--to", "model", "--format", "transformers")
    processor = json.loads(Path("model/preprocessor_config.json").read_text())
    assert (processor["do_rescale"], processor["do_convert_rgb"]) == (False, False)
