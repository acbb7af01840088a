"""Writes the images and arrays here with other people's encoders. It needs Pillow, NumPy and ImageMagick."""

import subprocess
from pathlib import Path

import numpy
from PIL import Image

HERE = Path(__file__).resolve().parent
ENCODINGS, ARRAYS = HERE / "encodings", HERE / "arrays"
ORIENTATION = 0x0112
# What makes the stored pixels of each EXIF orientation from upright ones.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
# A name's first part says which picture it holds: see tests/data/codecs_test.cpp.
WITH_IMAGEMAGICK = {
    "colour-interlaced.png": "-interlace PNG PNG24:",
    "colour-16.png": "PNG48:",
    "colour-16-alpha.png": "PNG64:",
    "colour-palette-4.png": "-define png:bit-depth=4 -define png:color-type=3 ",
    "colour-runs.bmp": "-type Palette -compress RLE BMP3:",
    "colour-palette-4.bmp": "-type Palette -compress None BMP3:",
    "colour-os2.bmp": "-type TrueColor BMP2:",
    "colour-565.bmp": "-type TrueColor -define bmp:subtype=RGB565 ",
    "colour-16.tif": "-depth 16 -type TrueColor -compress Zip -endian MSB -define tiff:endian=msb ",
    "colour-tiles.tif": "-type TrueColor -compress LZW -define tiff:tile-geometry=16x16 ",
    "colour-planes.tif": "-type TrueColor -compress Zip -interlace Plane -define tiff:rows-per-strip=7 ",
    "colour-floats.tif": "-depth 32 -type TrueColor -compress Zip -define quantum:format=floating-point ",
    "colour-big.tif": "-type TrueColor -compress Zip TIFF64:",
    "grey-16.png": "-define png:bit-depth=16 -define png:color-type=0 ",
    "grey-16.tif": "-depth 16 -compress Zip ",
    "grey-inverted.tif": "-negate -compress Zip -define quantum:polarity=min-is-white ",
    "veiled-fields.bmp": "-type TrueColorAlpha ",
    "veiled-premultiplied.tif": "-compress Zip -define tiff:alpha=associated ",
}


def write_encodings() -> None:
    y, x = numpy.mgrid[:20, :27]
    colour = Image.fromarray(numpy.dstack([40 + 60 * (x // 8), 50 + 70 * (y // 8), 200 - 0 * x]).astype("uint8"))
    grey = colour.convert("L")
    veiled = colour.copy()
    veiled.putalpha(Image.fromarray((85 * (x // 8)).astype("uint8")))
    palette = colour.quantize(12, Image.Quantize.MAXCOVERAGE)
    jpeg = {"quality": 98, "subsampling": 0}
    lossless = {".jpg": jpeg, ".webp": {"lossless": True}, ".tif": {"compression": "tiff_adobe_deflate"}}

    def save(image: Image.Image, name: str, **options: object) -> None:
        image.save(ENCODINGS / name, **(lossless.get(Path(name).suffix, {}) | options))

    for kind in ("jpg", "png", "webp", "bmp", "tif"):
        save(colour, f"colour-plain.{kind}")
        save(grey, f"grey-plain.{kind}")
    for kind in ("png", "webp", "tif"):
        save(veiled, f"veiled-plain.{kind}")
    for kind in ("png", "bmp", "tif"):
        save(palette, f"colour-palette.{kind}")
        save(grey.point(lambda value: 255 * (value > 140)).convert("1"), f"bilevel-plain.{kind}")
    for kind in ("jpg", "tif"):
        save(colour.convert("CMYK"), f"colour-cmyk.{kind}")
    save(colour, "colour-progressive.jpg", progressive=True)
    save(colour, "colour-restarts.jpg", restart_marker_blocks=2)
    save(colour, "colour-lossy-420.jpg", subsampling=2)
    save(colour, "colour-lossy.webp", lossless=False, quality=95)
    save(colour, "colour-animated.webp", save_all=True, append_images=[grey])
    save(colour.convert("YCbCr"), "colour-lossy.tif", compression="jpeg", quality=95)
    save(colour.convert("RGBA"), "colour-32.bmp")
    save(grey.convert("LA"), "grey-alpha.png")
    save(veiled.quantize(12), "veiled-palette.png")
    for orientation, turn in STORED_AS.items():
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        for kind in ("jpg", "tif") if orientation != 6 else ("jpg", "tif", "png", "webp"):
            save(
                (palette if kind == "tif" else colour).transpose(turn), f"colour-turned-{orientation}.{kind}", exif=exif
            )
    for name, flags in WITH_IMAGEMAGICK.items():
        source = f"{name.split('-')[0]}-plain.png"
        subprocess.run(["convert", source, "-strip", *(flags + name).split()], cwd=ENCODINGS, check=True)

    Image.fromarray(numpy.array([[1, 258]], "uint16")).save(HERE / "faint-16.png")
    y, x = numpy.mgrid[:251, :333]
    waves = [128 + 90 * numpy.sin(x / across + y / down) + 30 * (x > y) for across, down in ((9, 31), (-23, 7), (5, 6))]
    Image.fromarray(numpy.dstack(waves).astype("uint8")).save(HERE / "waves.jpg", quality=70)


def write_arrays() -> None:
    """Each is the same 2 images of 6x7 with 5 channels, counted through from 0 and taken modulo 251."""
    values = numpy.arange(2 * 6 * 7 * 5).reshape(2, 6, 7, 5) % 251
    numpy.save(ARRAYS / "u8.npy", values.astype("u1"))
    numpy.save(ARRAYS / "u8_labels.npy", numpy.array([10, 9]))
    numpy.save(ARRAYS / "u8-channels-first.npy", values.astype("u1").transpose(0, 3, 1, 2).copy())
    numpy.save(ARRAYS / "u16-big-endian.npy", (257 * values).astype(">u2"))
    numpy.save(ARRAYS / "f32-fortran.npy", numpy.asfortranarray((values / 255).astype("f4")))


if __name__ == "__main__":
    for folder in (ENCODINGS, ARRAYS):
        folder.mkdir(exist_ok=True)
    write_encodings()
    write_arrays()
