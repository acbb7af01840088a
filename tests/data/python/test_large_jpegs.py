"""data.jpeg_decoding, data pack --shorter-side, and the warning of a slow loader."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from decoding import decode, pixels_of
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from science import reflectances, write_geotiff
from support import curve, scan, sets, ssl_run, tiny_config

FAST = "data.jpeg_decoding=fast"


def picture(width, height, grain=6, seed=0):
    """Smooth colours under a grain, which fills the blocks' high frequencies."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(60, 200, (max(2, height // 90), max(2, width // 90), 3), dtype="uint8"))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return Image.fromarray(np.clip(smooth + random.normal(0, grain, (height, width, 1)), 0, 255).astype("uint8"))


def save(image, name="data/a.jpg", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)


def luma(pixels):
    return pixels.astype("float64") @ ([0.299, 0.587, 0.114] if pixels.shape[2] == 3 else [1])


def reduced(name, shrink):
    return np.atleast_3d(np.asarray(Image.open(name).reduce(shrink)))


@pytest.mark.parametrize("shrink", [2, 4, 8])
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"quality": 92}),
        ("RGB", {"quality": 100, "subsampling": "4:4:4"}),
        ("RGB", {"quality": 60, "subsampling": "4:2:2", "optimize": True}),
        ("RGB", {"quality": 98, "restart_marker_blocks": 7}),
        ("RGB", {"quality": 92, "progressive": True}),
        ("RGB", {"quality": 30, "progressive": True}),
        ("L", {"quality": 99, "restart_marker_rows": 1}),
        ("L", {"quality": 92, "progressive": True}),
    ],
    ids=str,
)
def test_fast_decoding_is_close_to_pillows_and_a_part_is_that_of_the_whole(mode, options, shrink):
    save(picture(605, 443).convert(mode), **options)
    whole = decode("data", FAST, shrink=shrink)["a.jpg"]
    expected = reduced("data/a.jpg", shrink)
    assert (whole.shrink, whole.pixels.shape) == (shrink, expected.shape)
    assert np.abs(luma(whole.pixels) - luma(expected)).mean() < 1.5
    assert np.abs(whole.pixels - expected.astype("float64")).mean() < 1 + shrink / 3
    if shrink == 4 and options["quality"] > 30:
        assert not np.array_equal(whole.pixels, decode("data", shrink=shrink)["a.jpg"].pixels)

    part = decode("data", FAST, box=(203, 171, 250, 190), shrink=shrink)["a.jpg"]
    top, left, (height, width, _) = part.top // shrink, part.left // shrink, part.pixels.shape
    assert part.left <= 203 < 453 <= part.left + width * shrink < 605
    assert part.top <= 171 < 361 <= part.top + height * shrink < 443
    assert_array_equal(part.pixels[:, 1:-1], whole.pixels[top : top + height, left + 1 : left + width - 1])


@pytest.mark.parametrize(("shrink", "period"), [(2, 9), (4, 24)])
def test_fast_decoding_keeps_the_detail_within_a_block(shrink, period):
    y, x = np.mgrid[:160, :160] * 2 * np.pi / period
    save(Image.fromarray((128 + 50 * np.sin(x) + 40 * np.cos(0.7 * y)).astype("uint8")), quality=95)
    error = decode("data", FAST, shrink=shrink)["a.jpg"].pixels - reduced("data/a.jpg", shrink).astype("float64")
    assert np.abs(error).mean() < 2


def test_what_fast_decoding_cannot_read_is_read_as_ever():
    save(picture(200, 150).convert("CMYK"), "data/cmyk.jpg")
    save(picture(200, 150), "data/rgb.jpg", keep_rgb=True)
    save(picture(200, 150), "data/no-end.jpg")
    os.truncate("data/no-end.jpg", Path("data/no-end.jpg").stat().st_size - 2)
    exact = decode("data", shrink=4)
    for name, fast in decode("data", FAST, shrink=4).items():
        assert not fast.fault
        assert_array_equal(fast.pixels, exact[name].pixels)


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 5}, {"progressive": True}], ids=str)
def test_fast_decoding_survives_damage_and_notices_missing_data(options):
    file = io.BytesIO()
    picture(160, 120).save(file, "JPEG", quality=90, **options)
    sound, random = file.getvalue(), np.random.default_rng(0)
    Path("data").mkdir()
    Path("data/sound.jpg").write_bytes(sound)
    Path("data/cut.jpg").write_bytes(sound[: len(sound) // 2])
    Path("data/gap.jpg").write_bytes(sound[: sound.index(b"\xff\xda") + 40] + sound[-2:])
    for number in range(300):
        damaged = np.frombuffer(sound, "uint8").copy()
        damaged[random.integers(170, len(sound) if number % 2 else 700, 3)] = random.integers(0, 256, 3)
        Path(f"data/{number}.jpg").write_bytes(damaged.tobytes())
    for shrink in (2, 4, 8):
        fast, exact = decode("data", FAST, shrink=shrink), decode("data", shrink=shrink)
        assert fast["cut.jpg"].fault == "is cut off"
        assert fast["gap.jpg"].fault
        assert {name for name in fast if fast[name].fault} <= {name for name in exact if exact[name].fault}


def test_fast_views_are_close_to_exact_ones_and_are_not_the_default():
    for orientation in range(1, 9):
        image = picture(1010, 755, seed=orientation)
        image.getexif()[274] = orientation
        save(image, f"data/{orientation}.jpg", quality=92, exif=image.getexif())
    sheets = {}
    for name, settings in {"unset": [], "exact": ["data.jpeg_decoding=exact"], "fast": [FAST]}.items():
        keys = sets("data.train=data", "data.image_size=96", *settings)
        ssl_run("data", "preview", tiny_config(), "--to", f"{name}.png", *keys)
        sheets[name] = np.asarray(Image.open(f"{name}.png"), "float64")
    assert_array_equal(sheets["unset"], sheets["exact"])
    assert 0 < np.abs(sheets["fast"] - sheets["exact"]).mean() < 2


def test_pack_shrinks_as_pillow_does_and_keeps_small_files():
    turned = picture(810, 603)
    turned.getexif()[274] = 6
    save(turned, "data/a/turned.jpg", quality=95, exif=turned.getexif())
    save(picture(400, 300), "data/a/drawing.png")
    save(picture(900, 100), "data/b/strip.jpg")
    deep = reflectances(300, 400, 5)
    write_geotiff("data/b/deep.tif", deep)
    ssl_run("data", "pack", "data", "--to", "p.images", "--shorter-side", 120)
    packed = decode("p.images")
    assert Path("data/b/strip.jpg").read_bytes() in Path("p.images").read_bytes()
    for name, size, kind, error in (("a/turned.jpg", (120, 161), "JPEG", 2), ("a/drawing.png", (160, 120), "PNG", 0.3)):
        expected = ImageOps.exif_transpose(Image.open(f"data/{name}")).resize(size, Image.Resampling.BICUBIC)
        assert packed[name].format == kind
        assert np.abs(packed[name].pixels - np.asarray(expected, "float64")).mean() < error
    bands = [Image.fromarray(band.astype("float32")).resize((160, 120)) for band in deep.transpose(2, 0, 1)]
    assert_allclose(packed["b/deep.tif"].pixels, np.stack(bands, -1), atol=0.6)
    assert scan("p.images")["classes"] == scan("data")["classes"]


def test_shrunk_images_are_other_data_and_quality_sets_their_size():
    for number in range(20):
        save(picture(200, 150, seed=number), f"data/{number:02}.jpg")
    Path("data/05.jpg").write_text("no image")
    ways = {"copy": [], "small": ["--shorter-side=64"], "rough": ["--shorter-side=64", "--quality=40"]}
    for name, flags in ways.items():
        ssl_run("data", "pack", "data", "--to", name, "--skip-bad", *flags)
    assert len({scan(name)["identity"] for name in ways}) == 3
    assert Path("rough").stat().st_size < Path("small").stat().st_size < Path("copy").stat().st_size
    assert list(pixels_of("small")) == list(pixels_of("copy"))
    ssl_run(tiny_config(), "--set=data.train=small", "--out", "out", "--no-rehearsal")
    assert len(curve("out")) == 4
    assert "add --shorter-side" in ssl_run("data", "pack", "data", "--to", "x", "--quality=9", status=2)
    assert "from 1 to" in ssl_run("data", "pack", "data", "--to", "x", "--shorter-side=0", status=2)


def test_the_first_steps_warn_of_a_loader_that_cannot_keep_up():
    """Decoding is hundreds of times the work of this model, and there is no worker to hide it."""
    save(picture(2400, 1800, grain=20), "data/0.jpg", quality=98, progressive=True)
    for number in range(1, 8):
        os.link("data/0.jpg", f"data/{number}.jpg")
    words = [tiny_config(), "--no-rehearsal", *sets("data.workers=0", "data.image_size=16", "train.epochs=12")]
    output = ssl_run(*words, "--set=data.train=data", "--out", "slow")
    assert output.count("the loader cannot keep up") == 1
    assert "--shorter-side 32; or set data.jpeg_decoding to fast" in output
    ssl_run("data", "pack", "data", "--to", "p.images", "--shorter-side", 32)
    assert "keep up" not in ssl_run(*words, "--set=data.train=p.images", "--out", "quick")
