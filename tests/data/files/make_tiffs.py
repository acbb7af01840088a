"""Writes the TIFFs in scientific/, as instruments and GIS tools do. It needs NumPy, tifffile and imagecodecs."""

from pathlib import Path

import numpy
import tifffile

HERE = Path(__file__).resolve().parent / "scientific"
GDAL_NODATA = 42113
TILE = (16, 16)


def ramp(first: float, step: float, kind: str, channels: int = 1) -> numpy.ndarray:
    """first, first + step and so on, through 18 rows of 19 pixels: see tests/data/tiff_test.cpp."""
    return (first + step * numpy.arange(18 * 19 * channels)).reshape(18, 19, channels).squeeze().astype(kind)


def write(name: str, pixels: object, no_data: str | None = None, **options: object) -> None:
    tags = [] if no_data is None else [(GDAL_NODATA, "s", 0, no_data, True)]
    tifffile.imwrite(HERE / f"{name}.tif", pixels, metadata=None, extratags=tags, **options)


def write_kinds_of_number() -> None:
    write("int8", ramp(-100, 0.5, "i1"))
    write("int16", ramp(-1000, 7, "i2"), byteorder=">", compression="zlib", predictor=True)
    write("int32", ramp(-100_000, 1001, "i4"), tile=TILE, compression="lzw")
    write("uint32", ramp(70_000, 1001, "u4"), rowsperstrip=5)
    write("int64", ramp(-100_000, 1001, "i8"), compression="zlib")
    write("half", ramp(-40, 0.25, "f2"), byteorder=">")
    write("double", ramp(-3, 1 / 1024, "f8", 3), photometric="rgb", compression="zlib", predictor=True)
    write("12-bit", ramp(5, 11, "u2"), bitspersample=12)
    write("10-bit", ramp(0, 0.5, "u2", 3), bitspersample=10, photometric="rgb", tile=TILE)
    write("inverted-16", 65535 - ramp(5, 11, "u2"), photometric="miniswhite")
    write("complex", ramp(0, 1, "c8"), compression="zlib")


def write_layouts() -> None:
    write("four-bands", ramp(1000, 3, "u2", 4), photometric="rgb", extrasamples=["unassalpha"])
    write("four-signed-bands", ramp(-1000, 3, "i2", 4), photometric="rgb", extrasamples=["unassalpha"])
    pages = ramp(1000, 3, "u2", 3).transpose(2, 0, 1)
    tifffile.imwrite(HERE / "imagej.tif", pages, imagej=True, metadata={"axes": "CYX"})
    with tifffile.TiffWriter(HERE / "overviews.tif") as file:
        file.write(ramp(1000, 3, "u2"), metadata=None)
        file.write(numpy.ones((18, 19), bool), subfiletype=4, photometric="mask", metadata=None)
        file.write(ramp(1000, 3, "u2")[::2, ::2], subfiletype=1, metadata=None)
    greys = numpy.tile(257 * numpy.arange(256, dtype="u2"), (3, 1))
    write("palette-tiles", numpy.full((18, 19), 51, "u1"), colormap=greys, tile=TILE)
    write("ycbcr-tiles", numpy.full((18, 19, 3), (51, 128, 128), "u1"), photometric="ycbcr", tile=TILE)


def write_gaps() -> None:
    def write_sparse(name: str, kind: str, **options: object) -> None:
        tiles = iter([numpy.full(TILE, 51, kind), None, None, None])
        write(name, tiles, shape=(18, 19), dtype=kind, tile=TILE, **options)

    write_sparse("sparse", "u1")
    write_sparse("sparse-lzw", "u1", compression="lzw", no_data="255")
    write_sparse("sparse-floats", "f4", no_data="nan")
    for name, kind, mark, text in [
        ("no-data-float", "f4", numpy.finfo("f4").min, "-3.4e+38"),
        ("no-data-double", "f8", numpy.finfo("f8").min, "-1.7976931348623157e+308"),
        ("no-data-int16", "i2", -9999, "-9999"),
        ("no-data-uint16", "u2", 65535, "65535"),
        ("undeclared", "f4", numpy.finfo("f4").min, None),
    ]:
        pixels = ramp(0, 1, kind)
        pixels[0, 0] = mark
        write(name, pixels, no_data=text, compression="zlib")


if __name__ == "__main__":
    HERE.mkdir(exist_ok=True)
    write_kinds_of_number()
    write_layouts()
    write_gaps()
