"""data.bands, data.clip, data.asinh, data.window and data.kind."""

from pathlib import Path

import numpy as np
import pytest
from astropy.visualization import AsinhStretch, AsymmetricPercentileInterval
from decoding import decode, pixels_of
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from science import operations_of, reflectances, stars, write_geotiff
from support import curve, sets, ssl_run, tiny_config


def only(data, *settings):
    (pixels,) = pixels_of(data, *settings).values()
    return pixels


def between(pixels, low, high):
    return np.clip((pixels.astype("float64") - low) / (high - low), 0, 1)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
def test_bands_are_numbered_as_rasterio_numbers_them(dtype):
    pixels = (reflectances(20, 30, 13) % 250).astype(dtype)
    write_geotiff("data/a.tif", pixels)
    assert_array_equal(only("data", "data.bands=[4,3,13,3]"), pixels[..., [3, 2, 12, 2]])
    np.save("all.npy", pixels[None].astype("float32"))
    assert_array_equal(only("all.npy", "data.bands=5"), pixels[..., [4]])


def test_a_band_that_is_marked_as_alpha_is_a_band_unless_a_key_says_otherwise():
    pixels = (reflectances(20, 30, 4) % 256).astype("uint8")
    write_geotiff("data/a.tif", pixels, photometric="RGB", alpha="YES")
    assert_array_equal(only("data", "data.bands=[4,1]"), pixels[..., [3, 0]])
    composited = only("data", "data.alpha=white")
    assert_array_equal(only("data", "data.alpha=white", "data.bands=[3,1]"), composited[..., [2, 0]])


def test_nan_in_a_band_that_is_left_out_does_no_harm():
    pixels = stars(24, 3)
    pixels[3, 4, 1] = np.nan
    write_geotiff("data/a.tif", pixels)
    assert_array_equal(only("data", "data.bands=[1,3]"), pixels[..., [0, 2]])
    assert "NaN" in decode("data", "data.bands=2", "data.clip.percentiles=[1,99]")["a.tif"].fault


@pytest.mark.parametrize("percentiles", [(0, 100), (1, 99.9), (49.99, 50.3), (0.001, 2)])
@pytest.mark.parametrize(
    "pixels",
    [stars(70, 3), reflectances(50, 61, 3), (reflectances(50, 61, 3) // 20).astype("uint8"), stars(9, 1) + 1000],
    ids=["floats", "u16", "u8", "pedestal"],
)
def test_percentiles_are_numpys(pixels, percentiles):
    write_geotiff("data/a.tif", pixels)
    clip = f"data.clip.percentiles={list(percentiles)}"
    for settings, axis in (([], None), (["data.clip.per_band=true"], (0, 1))):
        low, high = np.percentile(pixels.astype("float64"), percentiles, axis=axis)
        expected = np.where(high > low, between(pixels, low, np.where(high > low, high, low + 1)), 0)
        assert_allclose(only("data", clip, *settings), expected, atol=1e-6)


@pytest.mark.parametrize(("dtype", "mark"), [("float32", np.nan), ("int16", -9999), ("uint16", 65535)])
def test_percentiles_leave_out_pixels_without_data(dtype, mark):
    pixels = reflectances(40, 40, 2, dtype=dtype)
    known = pixels[15:].astype("float64")
    pixels[:15] = mark
    write_geotiff("data/a.tif", pixels, nodata=mark)
    got = only("data", "data.clip.percentiles=[2,98]", "data.no_data.fill=0")
    assert_allclose(got[15:], between(known, *np.percentile(known, [2, 98])), atol=1e-6)
    assert not got[:15].any()


def test_a_flat_or_empty_image_is_black():
    write_geotiff("data/flat.tif", np.full((9, 9, 1), 7, "float32"))
    write_geotiff("data/empty.tif", np.full((9, 9, 1), np.nan, "float32"), nodata=np.nan)
    images = pixels_of("data", "data.clip.percentiles=[1,99]", "data.asinh=0.1")
    assert [image.any() for image in images.values()] == [False, False]


@pytest.mark.parametrize("softening", [0.001, 0.1, 5])
def test_asinh_is_astropys(softening):
    pixels = stars(48, 3)
    np.save("sky.npy", pixels[None])
    stretch, asinh, exact = AsinhStretch(softening), f"data.asinh={softening}", pixels.astype("float64")
    expected = (stretch + AsymmetricPercentileInterval(1, 99.5))(exact)
    assert_allclose(only("sky.npy", asinh, "data.clip.percentiles=[1,99.5]"), expected, atol=1e-6)
    assert_allclose(only("sky.npy", asinh), stretch(exact, clip=False), atol=1e-6)
    assert_allclose(only("sky.npy", asinh, "data.range=[0,8]"), stretch(exact / 8, clip=False), atol=1e-6)


def test_each_window_of_each_band_is_a_channel():
    pixels = np.random.default_rng(0).integers(-1100, 1500, (20, 20, 2)).astype("int16")
    write_geotiff("data/a.tif", pixels)
    expected = [between(pixels[..., band], *ends) for band in (0, 1) for ends in ((-160, 240), (-1350, 150))]
    got = only("data", "data.window={center: [40, -600], width: [400, 1500]}")
    assert_allclose(got, np.stack(expected, -1), atol=1e-6)


def test_percentiles_are_those_of_the_whole_jpeg_whatever_the_crop():
    Path("data").mkdir()
    Image.fromarray(np.tile(np.arange(200, dtype="uint8"), (160, 1))).save("data/a.jpg")
    whole = only("data", "data.clip.percentiles=[5,95]")
    part = decode("data", "data.clip.percentiles=[5,95]", box=(96, 96, 32, 32), shrink=4)["a.jpg"]
    assert_array_equal(part.pixels[96 - part.top :, 96 - part.left :][:32, :32], whole[96:128, 96:128])


@pytest.mark.parametrize("data", ["data", "all.npy"])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["data.bands=[1,6]"], "has 5 bands, and data.bands asks for band 6"),
        (["data.bands=[1,6]", "data.tile_size=8"], "has 5 bands, and data.bands asks for band 6"),
        (["data.bands=[0,1]"], "data.bands is '0', expected a list, each item a whole number from 1"),
        (["data.bands=[1,2]", "data.channels=3"], "has 2 channels, which cannot become the 3"),
        (["data.channels=3"], "choose 3 of them with data.bands"),
        (["data.window=file"], "declares no window"),
        (["data.window=lung"], "data.window is 'lung'"),
        (["data.window.center=[1,2]", "data.window.width=5"], "2 centers and 1 width"),
        (["data.window={center: 1, width: 0}"], "data.window.width is '0'"),
        (["data.window={center: 1, width: 2}", "data.range=[0,1]"], "data.range and data.window both say"),
        (["data.window=file", "data.clip.percentiles=[1,99]"], "data.window and data.clip both say"),
        (["data.clip.percentiles=[99,1]"], "does not rise"),
        (["data.clip.percentiles=[1,101]"], "from 0 to 100"),
        (["data.clip.per_band=true"], "data.clip has no percentiles"),
        (["data.clip=[1,99]"], "expected a mapping"),
        (["data.asinh=0"], "data.asinh is '0'"),
        (["data.kind=xray"], "photo, medical"),
    ],
)
def test_wrong_settings_are_refused_by_check(data, settings, message):
    pixels = np.stack([reflectances(16, 16, 5, seed) for seed in range(8)])
    np.save("all.npy", pixels)
    for number, image in enumerate(pixels if data == "data" else []):
        write_geotiff(f"data/{number}.tif", image)
    output = ssl_run("check", tiny_config(), *sets(f"data.train={data}", *settings), status=2)
    assert output.count(message) == 1


def train(out, *settings):
    ssl_run(tiny_config(), "--no-rehearsal", "--out", out, *sets("train.epochs=1", *settings))
    return out


def test_training_sees_the_stretched_bands():
    pixels = np.stack([reflectances(16, 16, 5, seed) for seed in range(16)])
    np.save("raw.npy", pixels)
    np.save("ready.npy", between(pixels[..., [4, 1]], 0, 4096).astype("float32"))
    train("a", "data.train=raw.npy", "data.bands=[5,2]", "data.window={center: 2048, width: 4096}", "data.kind=sky")
    train("b", "data.train=ready.npy", "data.kind=sky")
    assert curve("a") == curve("b")
    assert len(curve("a")) == 2


PLAIN = {"resized_crop", "color_jitter", "normalize"}


@pytest.mark.parametrize(
    ("settings", "operations"),
    [
        ([], {"flip", "grayscale", "solarize"}),
        (["data.range=[0,4000]", "data.tile_size=16"], {"flip", "grayscale", "solarize"}),
        (["data.bands=[3,2,1]", "data.kind=photo"], {"flip", "grayscale", "solarize"}),
        (["data.bands=[3,2,1]"], {"flip"}),
        (["data.kind=satellite"], {"flip", "quarter_turn"}),
        (["data.kind=sky", "method={name: swav, prototypes: 8}"], {"flip", "quarter_turn"}),
        (["data.kind=medical"], {"rotate"}),
        (["data.kind=medical", "method.views=[[resized_crop, color_jitter], [blur, normalize]]"], {"blur"}),
    ],
)
def test_default_views_suit_the_kind_of_image(settings, operations):
    np.save("all.npy", np.stack([reflectances(16, 16, 3, seed) for seed in range(8)]))
    train("out", "data.train=all.npy", "method.name=byol", *settings)
    assert operations_of("out") == PLAIN | operations
    if "grayscale" not in operations and "blur" not in operations:
        text = Path("out/config.yaml").read_text()
        assert "hue: 0.1" not in text
        assert "saturation: 0.4" not in text
