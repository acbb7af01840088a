"""What holds for every format: bad files, limits, modules, training, and runs that began before it was read."""

import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from decoding import decode
from formats import at, dicom, picture, save, save_dicom
from PIL import Image
from pydicom import uid
from support import PROGRAM, curve, scan, sets, ssl_run, tiny_config

EXTENSIONS = ["gif", "avif", "heic", "jp2", "j2k", "fits", "fz", "fits.gz", "dcm", "npy"]
COMPRESSIONS = {"rle.dcm": uid.RLELossless, "ls.dcm": uid.JPEGLSLossless, "j2k.dcm": uid.JPEG2000Lossless}


def good_file(extension):
    if extension not in COMPRESSIONS:
        return save(f"data/0-good.{extension}").read_bytes()
    data = dicom(picture(), "RGB")
    data.compress(COMPRESSIONS[extension], generate_instance_uid=False)
    save_dicom(data, f"data/0-good.{extension}")
    return at(f"data/0-good.{extension}").read_bytes()


@pytest.mark.parametrize("extension", [*EXTENSIONS, *COMPRESSIONS])
def test_a_file_that_is_cut_off_is_a_bad_image(extension):
    whole = good_file(extension)
    end = len(whole.rstrip(b"\0")) - 12
    for size in [*range(1, end, end // 40), end]:
        at(f"data/{size}.{extension}").write_bytes(whole[:size])
    faults = {name: image.fault for name, image in decode("data").items()}
    assert [name for name, fault in faults.items() if not fault] == [f"0-good.{extension}"]
    assert "cut off" in faults[f"{end}.{extension}"]


@pytest.mark.parametrize("extension", [*EXTENSIONS, *COMPRESSIONS])
def test_damage_is_a_bad_image_or_other_pixels_and_never_a_crash(extension):
    whole, draw = good_file(extension), random.Random(0)
    for index in range(int(os.environ.get("SSLRUN_DAMAGED_FILES", "200"))):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[draw.randrange(min(len(whole), draw.choice([400, 6000, 10**6])))] = draw.randrange(256)
        at(f"data/x{index}.{extension}").write_bytes(damaged)
    images = decode("data")
    assert not images[f"0-good.{extension}"].fault
    assert any(image.fault for image in images.values())


def with_bytes_after(whole, mark, skipped, new):
    start = whole.index(mark) + len(mark) + skipped
    return whole[:start] + new + whole[start + len(new) :]


def test_a_header_past_the_limits_is_refused_unread():
    side = 40_000
    for extension, mark, skipped, size in [
        ("gif", b"GIF", 3, struct.pack("<HH", side, side)),
        ("avif", b"ispe", 4, struct.pack(">II", side, side)),
        ("j2k", b"\xff\x4f\xff\x51", 4, struct.pack(">II", side, side)),
    ]:
        at(f"data/huge.{extension}").write_bytes(with_bytes_after(good_file(extension), mark, skipped, size))
    Image.fromarray(picture(64, 64)).save("square.heic")
    at("data/huge.heic").write_bytes(
        with_bytes_after(at("square.heic").read_bytes(), b"ispe", 4, struct.pack(">II", side, side))
    )
    save_dicom(dicom(picture(), "RGB", Rows=side, Columns=side), "data/huge.dcm")
    fits.CompImageHDU(np.zeros((1025, 2, 2), "i2")).writeto("data/huge.fz")
    np.save("data/huge.npy", np.zeros((1025, 1, 1025), "u1"))
    images = decode("data", "data.formats=[gif,avif,heic,jpeg2000,dicom,fits,npy]")
    faults = {name: image.fault for name, image in images.items() if name.startswith("huge")}
    assert len(faults) == 7
    assert not {name: fault for name, fault in faults.items() if "limit" not in fault and "too large" not in fault}


@pytest.mark.parametrize("extension", ["jp2", "fits", "fz", "fits.gz", "dcm", "npy"])
def test_tiles_are_the_parts_of_the_whole(extension):
    save(f"data/a.{extension}")
    tiles = decode("data", "data.tile_size=20")
    assert len(tiles) == 12
    for name, tile in tiles.items():
        left, top = map(int, name.split("@")[1].split(","))
        assert np.array_equal(tile.pixels, picture()[top : top + 20, left : left + 20]), name


def test_the_same_pixels_train_alike_in_any_lossless_format_on_several_threads():
    curves = []
    for extension in ["png", "jp2", "fz", "dcm", "npy"]:
        for index in range(16):
            save(f"{extension}/{index:02}.{extension}", seed=index)
        settings = sets(f"data.train={extension}", "data.workers=3", "data.image_size=32")
        ssl_run(tiny_config(), "--out", f"run-{extension}", *settings)
        curves.append(curve(f"run-{extension}"))
    assert curves[0]
    assert all(each == curves[0] for each in curves)


def test_formats_are_known_by_content_and_a_mixture_is_pointed_out():
    for extension in ["png", *EXTENSIONS[:-1]]:
        shutil.copy(save(f"data/a.{extension}"), f"data/{extension.replace('.', '-')}")
    images = decode("data")
    assert len(images) == 20
    assert {image.format for image in images.values()} == {"PNG", "GIF", "AVIF", "HEIC", "JPEG 2000", "FITS", "DICOM"}
    assert "data.formats" in str(scan("data")["warnings"])
    assert list(decode("data", "data.formats=[png,dicom]")) == ["a.dcm", "a.png", "dcm", "png"]
    assert not scan("data", "data.formats=[png,dicom]")["warnings"]


@pytest.mark.parametrize("name", ["7b.heic", "7b"])
def test_a_missing_module_is_refused_at_start_up_even_if_bad_images_are_skipped(name):
    shutil.copy(PROGRAM, at("tree/bin/ssl-run"))
    shutil.copytree(PROGRAM.parents[1] / "lib/sslrun/plugins", "tree/lib/sslrun/plugins")
    for index in range(200):
        save(f"data/{index}.png")
    command = ["tree/bin/ssl-run", "check", tiny_config(), *sets("data.train=data", "data.on_bad_image=skip")]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0
    save("a.heic").rename(f"data/{name}")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "HEIC images need tree/lib/sslrun/codecs/heic.so" in done.stderr


def test_a_run_that_began_without_a_stray_gif_goes_on_without_it():
    for index in range(16):
        save(f"data/{index:02}.png", seed=index)
    run = [tiny_config(), *sets("data.train=data", "data.image_size=16", "train.max_steps=4")]
    ssl_run(*run, "--out", "run")
    shutil.copytree("run", "twin")
    longer = [*run, *sets("train.epochs=4", "train.max_steps=8")]
    ssl_run(*longer, "--out", "twin", "--resume", "auto")
    save("data/00.gif")
    assert "nothing to do" in ssl_run(*run, "--out", "run", "--resume", "auto")
    assert "goes on without" in ssl_run(*longer, "--out", "branch", "--resume", "run")
    assert "goes on without" in ssl_run(*longer, "--out", "run", "--resume", "auto")
    assert curve("run") == curve("twin")
    assert "formats" not in Path("run/config.yaml").read_text()
    assert "goes on without" not in ssl_run(*run, "--out", "run", "--overwrite")
    assert "17 images" in Path("run/run.json").read_text()
