"""GIF, AVIF, HEIC and JPEG 2000, against Pillow, pillow-heif and rasterio."""

import struct

import numpy as np
import pillow_heif
import pytest
import rasterio
from decoding import decode, pixels_of
from formats import at, distance, noise, picture, save
from PIL import Image, ImageOps

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def assert_as_pillow_reads(folder, tolerance=0):
    images = pixels_of(folder, "data.alpha=keep")
    assert images
    for name, ours in images.items():
        theirs = ImageOps.exif_transpose(Image.open(f"{folder}/{name}"))
        mode = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[ours.shape[2]]
        assert theirs.has_transparency_data == mode.endswith("A"), name
        assert distance(ours, theirs if theirs.mode == "I;16" else theirs.convert(mode)) <= tolerance, name
    return images


def save_in_each_orientation(extension, **options):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(picture()).save(at(f"data/turned-{orientation}.{extension}"), exif=exif.tobytes(), **options)


def test_gifs_agree_with_pillow():
    colour = Image.fromarray(picture()).quantize()
    colour.save(at("data/interlaced.gif"), interlace=True)
    colour.save("data/plain.gif", interlace=False, comment=b"words" * 100)
    colour.save("data/clear.gif", transparency=5)
    colour.save("data/moving.gif", save_all=True, append_images=[Image.fromarray(picture(seed=2))], loop=0)
    Image.fromarray(picture()[..., 0]).save("data/grey.gif")
    Image.fromarray(picture()[:3, :5, 0] > 175).save("data/bits.gif")
    small = at("data/plain.gif").read_bytes()
    at("data/on-a-canvas.gif").write_bytes(small[:6] + struct.pack("<HH", 70, 60) + small[10:])
    images = assert_as_pillow_reads("data")
    assert images["on-a-canvas.gif"].shape == (60, 70, 3)
    assert images["clear.gif"][..., 3].min() == 0


def test_avifs_agree_with_pillow():
    save_in_each_orientation("avif", speed=10, subsampling="4:4:4")
    Image.fromarray(picture(channels=4)).save("data/clear.avif", speed=10, subsampling="4:4:4")
    Image.fromarray(picture(47, 61)).save("data/odd.avif", speed=10)
    Image.fromarray(picture()[..., 0]).save("data/grey.avif", speed=10, subsampling="4:0:0")
    frames = [Image.fromarray(picture(seed=seed)) for seed in range(2)]
    frames[0].save("data/moving.avif", save_all=True, append_images=frames[1:], speed=10)
    # Pillow's libavif converts colours with libyuv, which rounds in its own way.
    images = assert_as_pillow_reads("data", tolerance=3)
    assert images["turned-6.avif"].shape == (64, 48, 3)
    assert images["grey.avif"].shape == (48, 64, 1)


def test_heics_agree_with_pillow_heif():
    save_in_each_orientation("heic")
    Image.fromarray(picture(channels=4)).save("data/clear.heic")
    Image.fromarray(picture(47, 61)).save("data/odd.heic")
    Image.fromarray(picture()[..., 0]).save("data/grey.heif")
    Image.fromarray(picture(150, 200)).save("data/tiled.heic", tile_size=64)
    images = assert_as_pillow_reads("data", tolerance=1)
    assert images["turned-6.heic"].shape == (64, 48, 3)


def test_a_heic_of_ten_bits_fills_sixteen():
    wide = picture().astype("<u2") * 257
    pillow_heif.from_bytes("RGB;16", (64, 48), wide.tobytes()).save(at("data/wide.heic"))
    ours = pixels_of("data")["wide.heic"]
    assert ours.dtype == "u2"
    theirs = np.asarray(pillow_heif.open_heif("data/wide.heic", convert_hdr_to_8bit=False))
    assert distance(ours >> 6, theirs >> 6) <= 1


def test_jpeg_2000_agrees_with_pillow():
    colour = Image.fromarray(picture(47, 61))
    colour.save(at("data/lossless.jp2"))
    colour.save("data/bare.j2k")
    colour.save("data/lossy.jp2", irreversible=True, quality_layers=[10], mct=1)
    colour.save("data/tiled.jp2", tile_size=(32, 32))
    colour.save("data/offset.j2k", offset=(3, 5), tile_size=(128, 128))
    Image.fromarray(picture(channels=4)).save("data/clear.jp2")
    Image.fromarray(picture(channels=2)).save("data/clear-grey.jp2")
    Image.fromarray(noise("u2", 0, 65535)).save("data/wide.jp2")
    assert assert_as_pillow_reads("data")["wide.jp2"].dtype == "u2"
    colour.convert("YCbCr").save(at("converted/ycbcr.jp2"))
    colour.convert("CMYK").save("converted/cmyk.jp2")
    assert_as_pillow_reads("converted", tolerance=1)


def write_with_gdal(path, bands, colours=None, **options):
    count, height, width = bands.shape
    options = {"REVERSIBLE": "YES", "QUALITY": 100, **options}
    with rasterio.open(at(path), "w", "JP2OpenJPEG", width, height, count, dtype=bands.dtype, **options) as file:
        file.write(bands)
        if colours:
            file.write_colormap(1, colours)


def test_jpeg_2000_of_many_bands_or_a_sign_agrees_with_rasterio():
    write_with_gdal("data/six.jp2", noise("u2", 0, 32767, (6, 40, 50)), NBITS=15)
    write_with_gdal("data/four.jp2", noise("u2", 0, 4095, (4, 40, 50)), NBITS=12)
    write_with_gdal("data/signed.jp2", noise("i2", -3000, 3000, (1, 40, 50)))
    for name, ours in pixels_of("data").items():
        with rasterio.open(f"data/{name}") as file:
            assert distance(ours, file.read().transpose(1, 2, 0)) == 0, name


def test_a_palette_and_halved_colours_in_jpeg_2000_become_rgb():
    indices, colours = noise("u1", 0, 256, (1, 40, 50)), noise("u1", 0, 256, (256, 3))
    write_with_gdal("data/palette.jp2", indices, {i: (*colour, 255) for i, colour in enumerate(colours)})
    write_with_gdal("data/halved.jp2", picture().transpose(2, 0, 1), YCBCR420="YES")
    images = pixels_of("data")
    assert distance(images["palette.jp2"], colours[indices[0]]) == 0
    with rasterio.open("data/halved.jp2") as file:
        assert distance(images["halved.jp2"], file.read().transpose(1, 2, 0)) <= 1


@pytest.mark.parametrize("tiles", [None, (64, 64)])
@pytest.mark.parametrize(("asked", "given"), [(1, 1), (3, 2), (4, 4), (1000, 8)])
def test_jpeg_2000_decodes_only_the_area_and_the_resolution_that_are_wanted(tiles, asked, given):
    Image.fromarray(noise("u1", 0, 256, (200, 264, 3))).save(at("data/a.jp2"), num_resolutions=4, tile_size=tiles)
    part = decode("data", box=(101, 50, 163, 61), shrink=asked)["a.jp2"]
    assert (part.shrink, part.left, part.top) == (given, 101 // given * given, 50 // given * given)
    theirs = Image.open("data/a.jp2")
    theirs.reduce = given.bit_length() - 1
    theirs.load()
    assert distance(part.pixels, np.asarray(theirs)[50 // given : -(-111 // given), 101 // given :]) == 0


@pytest.mark.parametrize("extension", ["avif", "heic", "gif", "fits", "fz", "dcm", "npy"])
def test_a_part_is_that_of_the_whole(extension):
    name = save(f"data/a.{extension}").name
    part = decode("data", box=(11, 7, 30, 20))[name]
    inside = part.pixels[7 - part.top :, 11 - part.left :][:20, :30]
    assert distance(inside, pixels_of("data")[name][7:27, 11:41]) == 0
