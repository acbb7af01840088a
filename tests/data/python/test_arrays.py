"""NumPy's arrays against numpy, and GeoTIFF's scales against rasterio."""

import tarfile

import numpy as np
import pytest
import rasterio
from decoding import decode, pixels_of
from formats import at, distance, noise, picture, save
from support import scan, ssl_run

TYPES = ["?", "u1", "u2", ">u2", "u4", "u8", "i1", "i2", ">i4", "i8", "f2", ">f2", "f4", "f8", ">f8"]


def array_of(dtype, shape):
    return (
        noise("f8", -120 if np.dtype(dtype).kind in "if" else 0, 120, shape).astype(dtype)
        if dtype != "?"
        else noise("u1", 0, 2, shape) > 0
    )


def assert_as_numpy_has(ours, theirs):
    depth = {"b1": "u1", "u1": "u1", "u2": "u2"}.get(theirs.dtype.str[1:], "f4")
    assert ours.dtype == depth
    assert distance(ours, (theirs * 255 if theirs.dtype == bool else theirs).astype(depth)) == 0


@pytest.mark.parametrize("dtype", TYPES)
def test_an_array_of_all_images_may_have_any_usual_type(dtype):
    array = array_of(dtype, (4, 3, 10, 12))
    np.save("first.npy", array)
    np.save("last.npy", np.asfortranarray(array.transpose(0, 2, 3, 1)))
    ssl_run("data", "pack", "first.npy", "--to", "packed")
    for path in ("first.npy", "last.npy", "packed"):
        for ours, theirs in zip(pixels_of(path).values(), array, strict=True):
            assert_as_numpy_has(ours, theirs.transpose(1, 2, 0))


def shard_of(*paths):
    with tarfile.open("shard.tar", "w") as shard:
        for path in paths:
            shard.add(path, path.name)
    return "shard.tar"


def test_one_file_to_an_image_in_a_folder_a_list_or_a_shard():
    arrays = [array_of(dtype, (10, 12, 5)) for dtype in TYPES] + [array_of("f4", (10, 12))]
    paths = [at(f"data/{index:02}.npy") for index in range(len(arrays))]
    for index, (path, array) in enumerate(zip(paths, arrays, strict=True)):
        np.save(path, array if array.ndim == 2 else [array, array.transpose(2, 0, 1), array[None]][index % 3])
    at("list.csv").write_text("".join(f"{path},a\n" for path in paths))
    at("spaced.txt").write_text("".join(f"{path} a\n" for path in paths))
    for source in ("data", "list.csv", "spaced.txt", shard_of(*paths)):
        for ours, theirs in zip(pixels_of(source).values(), arrays, strict=True):
            assert_as_numpy_has(ours, theirs)


def test_arrays_beside_images_are_no_images_unless_the_key_says_so():
    paths = [save(f"data/{name}") for name in ("0.npy", "0.png", "1.jpg", "1.npy", "2.npy")]
    assert list(decode("data")) == ["0.png", "1.jpg"]
    assert list(decode(shard_of(*paths))) == ["shard.tar#0.png", "shard.tar#1.jpg"]
    assert list(decode("data", "data.formats=npy")) == ["0.npy", "1.npy", "2.npy"]
    assert list(decode(shard_of(save("data/0.gif"), *paths))) == ["shard.tar#0.png", "shard.tar#1.jpg"]
    for text in ("data/0.npy,data/0.png\n", "data/0.png,data/0.gif\n", "data/0.png data/0.gif x\n"):
        at("list.txt").write_text(text)
        assert list(decode("list.txt")) == ["data/0.png"]


def test_an_array_that_is_no_image_says_what_it_is():
    save("data/good.npy")
    np.save("data/many.npy", np.stack([picture()] * 2))
    np.save("data/labels.npy", np.arange(2))
    np.save("data/complex.npy", np.ones((4, 4), "c16"))
    np.save("data/object.npy", np.array([[{}]]))
    faults = {name: image.fault for name, image in decode("data").items()}
    assert "name that file" in faults["many.npy"]
    assert "the shape [2]" in faults["labels.npy"]
    assert "complex numbers" in faults["complex.npy"]
    assert "objects" in faults["object.npy"]


@pytest.mark.parametrize(("dtype", "mark"), [("u1", 255), ("u2", 0), ("i2", -9999), ("f4", np.nan)])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_a_geotiffs_scales_and_missing_values_agree_with_rasterio(dtype, mark, interleave):
    bands = noise(dtype, 1, 250, (5, 40, 50))
    bands[1:3, 4, 5:9] = mark
    options = {"transform": rasterio.Affine(10, 0, 0, 0, -10, 0), "crs": "EPSG:32633", "interleave": interleave}
    with rasterio.open(at("data/a.tif"), "w", "GTiff", 50, 40, 5, dtype=bands.dtype, nodata=mark, **options) as file:
        file.write(bands)
        file.scales, file.offsets = [1e-4, 2, 1, -0.5, 2.75e-5], [0, -3, 7, 0, -0.2]
        file.update_tags(1, note='<Item sample="0" role="scale">9</Item>')
    with rasterio.open("data/a.tif") as file:
        stored = file.read(masked=True).transpose(1, 2, 0)
        physical = stored.astype("f8") * file.scales + file.offsets

    assert distance(pixels_of("data", "data.no_data.fill=3")["a.tif"], stored.filled(3)) == 0
    assert "data.tiff_scale" in str(scan("data")["warnings"])
    assert "data.tiff_scale" not in str(scan("data", "data.tiff_scale=ignore")["warnings"])
    for settings, fill in [([], 0), (["data.no_data.fill=-1"], -1)]:
        ours = pixels_of("data", "data.tiff_scale=apply", *settings)["a.tif"]
        np.testing.assert_allclose(ours, physical.filled(fill), rtol=1e-6)
