"""FITS, against astropy."""

import numpy as np
import pytest
from astropy.io import fits
from decoding import decode, pixels_of
from formats import at, distance, noise
from support import scan


def read_by_astropy(path):
    data = fits.getdata(path)
    return np.nan_to_num(data.reshape(-1, *data.shape[-2:]).transpose(1, 2, 0).astype("f4"), nan=-7)


def assert_as_astropy_reads(folder):
    images = pixels_of(folder, "data.no_data.fill=-7")
    for name, ours in images.items():
        theirs = read_by_astropy(f"{folder}/{name}")
        # astropy scales 16 bits in float32, and CFITSIO in float64.
        assert distance(ours, theirs) <= 2e-7 * np.abs(theirs).max(), name
    return images


def test_each_type_of_number_keeps_its_values():
    ranges = {"u1": 255, "i1": -128, "i2": -32000, "u2": 65535, "i4": -1e6, "u4": 4e9, "i8": -1e12, "f4": 1, "f8": 1e15}
    for dtype, end in ranges.items():
        fits.writeto(at(f"data/{dtype}.fits"), noise(dtype, min(end, 0), max(end, 100)))
    depths = {name[:2]: ours.dtype for name, ours in assert_as_astropy_reads("data").items()}
    assert depths == dict.fromkeys(ranges, "f4") | {"u1": "u1", "u2": "u2"}


@pytest.mark.parametrize("unit", [fits.PrimaryHDU, fits.CompImageHDU])
def test_scale_zero_blank_and_nan_are_followed(unit):
    stored = noise("i2", -3000, 3000)
    stored[3, 4:9] = -32768
    scaled = unit(stored)
    scaled.header.update(BSCALE=0.25, BZERO=1000.5, BLANK=-32768)
    scaled.writeto(at("data/scaled.fits"))
    floats = noise("f4", -1, 1)
    floats[3, 4:9] = np.nan
    unit(floats).writeto("data/floats.fits")
    images = assert_as_astropy_reads("data")
    assert images["scaled.fits"][0, 0] == stored[0, 0] * 0.25 + 1000.5
    assert all((ours[3, 4:9] == -7).all() for ours in images.values())
    assert all((ours[3, 4:9] == 0).all() for ours in pixels_of("data").values())
    assert "data.no_data.fill" in str(scan("data")["warnings"])


def test_compressed_files_and_cubes():
    for kind in ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1"]:
        whole = fits.CompImageHDU(noise("i2", 0, 3000, (32, 48)), compression_type=kind, tile_shape=(16, 16))
        whole.writeto(at(f"data/{kind}.fits.fz"))
    cube = noise("f4", -5, 5, (5, 24, 40))
    fits.CompImageHDU(cube, quantize_method=1, dither_seed=7).writeto("data/dithered.fz")
    fits.CompImageHDU(cube, compression_type="GZIP_2", quantize_level=0, tile_shape=(2, 9, 16)).writeto("data/exact.fz")
    fits.CompImageHDU(np.where(np.arange(24)[:, None] < 5, np.float32(1), cube[0])).writeto("data/partly-flat.fz")
    fits.CompImageHDU(noise("u2", 0, 65535)).writeto("data/unsigned.fz")
    fits.writeto("data/cube.fits.gz", cube)
    fits.writeto("data/RADIO.FIT", noise("f4", -5, 5, (2, 3, 24, 40)))
    fits.writeto("data/no-extension", cube)
    at("data/unpadded.fts").write_bytes(at("data/no-extension").read_bytes()[: 2880 + cube.nbytes])
    with pytest.warns(UserWarning, match="truncated"):
        images = assert_as_astropy_reads("data")
    assert len(images) == 13
    assert images["RADIO.FIT"].shape == (24, 40, 6)


def test_the_first_image_is_found_and_those_of_its_size_are_pages():
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=np.ones(5))])
    planes = [noise("f4", 0, 9), noise("i2", 0, 9, seed=1)]
    images = [fits.ImageHDU(each) for each in (np.ones(7), planes[0], np.ones((3, 3)), planes[1])]
    fits.HDUList([fits.PrimaryHDU(), table, *images]).writeto(at("data/a.fits"))
    assert distance(pixels_of("data")["a.fits"], planes[0]) == 0
    assert "only the first of 2 pages" in str(scan("data")["warnings"])
    assert distance(pixels_of("data", "data.pages=channels")["a.fits"], np.dstack(planes)) == 0

    at("data/cut.fits").write_bytes(at("data/a.fits").read_bytes()[:-5000])
    fits.HDUList([fits.PrimaryHDU(), table]).writeto("data/table.fits")
    found = decode("data", "data.pages=channels")
    assert "cut off" in found["cut.fits"].fault
    assert "tables or spectra" in found["table.fits"].fault
    assert not decode("data")["cut.fits"].fault


def test_damaged_tiles_that_cfitsio_would_hang_or_crash_on_are_bad_images():
    fits.CompImageHDU(noise("i2", 0, 3000), compression_type="GZIP_2", tile_shape=(8, 8)).writeto(at("data/good.fz"))
    whole = at("data/good.fz").read_bytes()
    last = 2 * 2880 + 14 * 8  # the last tile's length and place
    assert int.from_bytes(whole[last : last + 4]) > 60
    at("data/short.fz").write_bytes(whole[:last] + (60).to_bytes(4) + whole[last + 4 :])
    at("data/flat.fz").write_bytes(whole.replace(b"ZTILE2  =                    8", b"ZTILE2  =                    0"))
    at("data/unnamed.fz").write_bytes(whole.replace(b"'COMPRESSED_DATA", b"'COMPRESSED_DATE"))
    faults = {name: image.fault for name, image in decode("data").items()}
    assert not faults["good.fz"]
    assert "a tile is cut off" in faults["short.fz"]
    assert "ZTILE2 is not a size" in faults["flat.fz"]
    assert "has no data" in faults["unnamed.fz"]
