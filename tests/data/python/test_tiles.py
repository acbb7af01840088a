"""data.tile_size, held to rasterio's windows."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from decoding import decode, pixels_of
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from rasterio.windows import Window
from science import open_geotiff, reflectances, write_geotiff
from support import PROGRAM, curve, scan, sets, ssl_run, tiny_config

TILED = {"tiled": True, "blockxsize": 32, "blockysize": 16}


def corner_of(name):
    return map(int, name.split("@")[1].split(","))


def assert_tiles_are_of(whole, data, *settings, side=37):
    tiles = pixels_of(data, f"data.tile_size={side}", *settings)
    covered = np.zeros(whole.shape[:2], bool)
    for name, tile in tiles.items():
        left, top = corner_of(name)
        assert tile.shape == (side, side, whole.shape[2])
        assert_array_equal(tile, whole[top : top + side, left : left + side], name)
        covered[top : top + side, left : left + side] = True
    assert covered.all()
    assert len(tiles) == -(-whole.shape[0] // side) * -(-whole.shape[1] // side)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"interleave": "band"},
        {"endianness": "big"},
        {"compress": "lzw", "blockysize": 7},
        TILED,
        TILED | {"compress": "deflate", "interleave": "band", "bigtiff": "yes"},
    ],
    ids=str,
)
def test_tiles_are_the_pixels_of_their_place(dtype, layout):
    pixels = reflectances(90, 115, 5).astype(dtype)
    write_geotiff("data/a.tif", pixels, **layout)
    assert_tiles_are_of(pixels, "data")


@pytest.mark.parametrize("layout", [{}, TILED | {"compress": "lzw"}], ids=str)
def test_tiles_may_start_within_a_byte(layout):
    pixels = reflectances(90, 115, 3) % 2048
    write_geotiff("data/a.tif", pixels, nbits=11, **layout)
    assert_tiles_are_of(pixels, "data")


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.tif", "P"), ("a.tif", "CMYK"), ("a.tif", "1")])
def test_other_files_have_tiles_too(name, mode):
    Path("data").mkdir()
    Image.fromarray(reflectances(90, 115, 3).astype("uint8")).convert(mode).save(f"data/{name}")
    assert_tiles_are_of(pixels_of("data")[name], "data")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_tiles_are_cut_from_the_upright_image(orientation):
    Path("data").mkdir()
    image = Image.fromarray(reflectances(90, 115, 3).astype("uint8"))
    image.getexif()[274] = orientation
    image.save("data/a.tif", tiffinfo={274: orientation})
    assert_tiles_are_of(np.asarray(ImageOps.exif_transpose(image)), "data")


def test_arrays_and_lists_have_tiles():
    pixels = reflectances(90, 115, 3)
    np.save("all.npy", pixels[None])
    assert_tiles_are_of(pixels[..., [2]], "all.npy", "data.bands=3")
    write_geotiff("a.tif", pixels)
    Path("list.txt").write_text("a.tif\n")
    assert_tiles_are_of(pixels, "list.txt")


def test_each_tile_has_its_own_percentiles():
    pixels = reflectances(64, 96, 2) + np.arange(96, dtype="uint16")[:, None] * 50
    write_geotiff("data/a.tif", pixels, compress="lzw", blockysize=64)
    for name, tile in pixels_of("data", "data.tile_size=32", "data.clip.percentiles=[2,98]").items():
        left, top = corner_of(name)
        own = pixels[top : top + 32, left : left + 32].astype("float64")
        low, high = np.percentile(own, [2, 98])
        assert_allclose(tile, np.clip((own - low) / (high - low), 0, 1), atol=1e-6)


def peak_memory(*words):
    with subprocess.Popen([PROGRAM, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    return usage.ru_maxrss * 1024


@pytest.mark.parametrize("layout", [{"tiled": True, "compress": "deflate", "sparse_ok": True}, {}], ids=str)
def test_an_image_past_the_limits_trains_in_little_memory(layout):
    """Decoded, it has 6.4 GB. The file without compression is as large, but is nearly all holes."""
    with open_geotiff("data/huge.tif", 40000, 40000, 2, "uint16", **layout) as file:
        file.write(reflectances(64, 300, 2).transpose(2, 0, 1), window=Window(39700, 39936, 300, 64))
    write_geotiff("small/a.tif", reflectances(1024, 1024, 2), tiled=True)
    assert "set data.tile_size" in ssl_run("check", tiny_config(), "--set=data.train=data", status=2)
    settings = sets("data.tile_size=256", "data.image_size=16", "train.epochs=1", "train.max_steps=2")
    small, huge = (
        peak_memory(tiny_config(), f"--set=data.train={data}", *settings, "--out", f"out-{data}")
        for data in ("small", "data")
    )
    assert len(curve("out-data")) == 2
    assert huge < small + 300e6
    assert f"{157 * 157} images" in Path("out-data/checkpoints/last/checkpoint.json").read_text()


def test_a_tile_reads_no_block_but_its_own():
    pixels = reflectances(64, 64, 1)
    write_geotiff("data/a.tif", pixels, tiled=True, blockxsize=32, blockysize=32, compress="deflate")
    with Path("data/a.tif").open("r+b") as file:
        file.seek(-900, os.SEEK_END)
        file.write(b"\xff" * 800)
    tiles = decode("data", "data.tile_size=32")
    assert [name for name, tile in tiles.items() if tile.fault] == ["a.tif@32,32"]
    assert_array_equal(tiles["a.tif@0,32"].pixels, pixels[32:, :32])


def test_a_band_in_blocks_of_its_own_is_not_read_unless_it_is_chosen():
    pixels = reflectances(32, 32, 3)
    write_geotiff("data/a.tif", pixels, interleave="band", compress="deflate", blockysize=32)
    with Path("data/a.tif").open("r+b") as file:
        file.seek(-900, os.SEEK_END)
        file.write(b"\xff" * 800)
    assert decode("data", "data.bands=[3]")["a.tif"].fault
    assert_tiles_are_of(pixels[..., [1, 0]], "data", "data.bands=[2,1]", side=20)


def test_tiles_are_in_a_geotiffs_own_units():
    pixels = reflectances(90, 115, 2)
    with open_geotiff("data/a.tif", *pixels.shape, "uint16", interleave="band", **TILED) as file:
        file.write(pixels.transpose(2, 0, 1))
        file.scales, file.offsets = (2, 0.5), (0, -100)
    keys = ["data.tiff_scale=apply", "data.bands=2"]
    assert_tiles_are_of(pixels[..., [1]] * 0.5 - 100, "data", *keys)


def test_a_file_that_is_cut_off_is_refused_at_start_up():
    for name in "ab":
        write_geotiff(f"data/{name}.tif", reflectances(128, 128, 1), **TILED)
    os.truncate("data/b.tif", 20000)
    words = ["check", tiny_config(), *sets("data.train=data", "data.tile_size=16")]
    assert "b.tif is cut off" in ssl_run(*words, status=2)
    ssl_run(*words, "--set=data.on_bad_image=skip")


def test_start_up_warns_if_each_tile_decodes_a_large_image():
    Path("data").mkdir()
    Image.linear_gradient("L").resize((2400, 2400)).save("data/a.png")
    words = ["check", tiny_config(), *sets("data.train=data", "data.tile_size=64")]
    assert "takes decoding 1406 times its own pixels" in ssl_run(*words)
    Image.open("data/a.png").save("data/a.tif")
    Path("data/a.png").unlink()
    assert "takes decoding" not in ssl_run(*words)


def write_classes():
    for number in range(8):
        write_geotiff(f"data/{'ab'[number % 2]}/{number}.tif", reflectances(32, 48, 3, number), **TILED)


def test_tiles_have_their_images_label_and_are_held_out_with_it():
    write_classes()
    assert scan("data", "data.tile_size=16")["classes"] == [{"name": name, "images": 24} for name in "ab"]
    settings = sets("data.train=data", "data.tile_size=16", "data.holdout=0.3", "train.epochs=1")
    assert "on 36 images" in ssl_run(tiny_config(), *settings, "--out", "out", "--no-rehearsal")


def test_a_run_on_tiles_resumes_exactly_and_only_on_the_same_tiles():
    write_classes()
    words = [tiny_config(), "--no-rehearsal", *sets("data.train=data", "data.tile_size=16", "data.image_size=16")]
    ssl_run(*words, "--out", "parts", "--without", "lr_schedule", "--set=train.max_steps=5")
    resume = [*words, "--out", "parts", "--without", "lr_schedule", "--resume", "auto"]
    assert "data.train" in ssl_run(*resume, "--set=data.tile_size=24", status=2)
    ssl_run(*resume)
    ssl_run(*words, "--out", "unbroken", "--without", "lr_schedule")
    assert curve("parts") == curve("unbroken")
    assert json.loads(Path("parts/summary.json").read_text())["steps"] == 12


def test_pack_cuts_the_tiles_once():
    write_classes()
    keys = ["data.tile_size=20", "data.bands=[3,1]"]
    assert "train on it without them" in ssl_run("data", "pack", "data", "--to", "p.images", *sets(*keys))
    tiles, packed = pixels_of("data", *keys), pixels_of("p.images")
    assert list(packed) == list(tiles)
    assert_array_equal(np.stack(list(packed.values())), np.stack(list(tiles.values())))
    assert scan("p.images")["classes"] == scan("data", *keys)["classes"]


def test_blank_tiles_are_counted_and_can_be_left_out():
    pixels = reflectances(32, 48, 2)
    pixels[:16, 16:] = 0
    write_geotiff("data/a.tif", pixels)
    assert "2 of 6 tiles are blank" in scan("data", "data.tile_size=16")["warnings"][0]
    ssl_run("data", "pack", "data", "--to", "p.images", "--set=data.tile_size=16", "--skip-blank")
    assert list(pixels_of("p.images")) == ["a.tif@0,0", "a.tif@0,16", "a.tif@16,16", "a.tif@32,16"]
    write_geotiff("empty/a.tif", pixels[:16, 16:])
    assert "all of" in ssl_run("data", "pack", "empty", "--to", "q.images", "--skip-blank", status=2)
