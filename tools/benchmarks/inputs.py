"""The images and hooks that benchmarks read, made on the spot."""

import importlib.util
import io
import shutil
import tarfile
from pathlib import Path

PHOTOGRAPH_SIZE = (500, 375)  # ImageNet's most common
THUMBNAIL_SIZE = (32, 24)
CAMERA_SIZE = (4000, 3000)


def photographs(size: tuple[int, int] = PHOTOGRAPH_SIZE) -> list[bytes]:
    """The two that come with scikit-learn, as JPEG files of quality 90.

    Importing that package would map libraries which the peers use, and so halve their share of those pages.
    """
    from PIL import Image

    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise SystemExit("error: scikit-learn, which has the photographs, is missing\n  fix: run this by tools/bench")
    contents = []
    for name in ("china.jpg", "flower.jpg"):
        file = io.BytesIO()
        Image.open(Path(package.origin).parent / "datasets/images" / name).resize(size).save(file, "JPEG", quality=90)
        contents.append(file.getvalue())
    return contents


def camera_photographs(progressive: bool = False) -> list[bytes]:
    """JPEG files of 12 megapixels, as large as a phone's.

    Enlarging one picture would leave little to decode, so each is a mosaic of those above, with a sensor's noise.
    """
    from PIL import Image, ImageChops

    pieces = [Image.open(io.BytesIO(content)) for content in photographs((1000, 750))]
    contents = []
    for first in range(len(pieces)):
        mosaic = Image.new("RGB", CAMERA_SIZE)
        for place in range(16):
            mosaic.paste(pieces[(first + place + place // 4) % len(pieces)], (place % 4 * 1000, place // 4 * 750))
        noisy = ImageChops.add(mosaic, Image.effect_noise(CAMERA_SIZE, 3).convert("RGB"), offset=-128)
        file = io.BytesIO()
        noisy.save(file, "JPEG", quality=92, progressive=progressive)
        contents.append(file.getvalue())
    return contents


def fill_folder(folder: Path, files: int, contents: list[bytes], classes: int = 1) -> Path:
    """Names are as long as ImageNet's. Of every hundred, all but the first of each content are links to those."""
    originals: dict[int, Path] = {}
    for number in range(files):
        name = f"n{number * classes // files:08}"
        place = folder / name if classes > 1 else folder
        file = place / f"{name}_{number:07}.JPEG"
        if number % 100 == 0:
            place.mkdir(parents=True, exist_ok=True)
            originals.clear()
        kind = number % len(contents)
        if originals.setdefault(kind, file) is file:
            file.write_bytes(contents[kind])
        else:
            file.hardlink_to(originals[kind])
    return folder


def fill_array(file: Path, images: int, side: int = 32) -> Path:
    """Bytes of [images, side, side, 3]: the tiles of the photographs, repeated."""
    import numpy as np
    from PIL import Image

    pixels = np.stack([np.asarray(Image.open(io.BytesIO(each))) for each in photographs((8 * side, 8 * side))])
    tiles = pixels.reshape(-1, 8, side, 8, side, 3).swapaxes(2, 3).reshape(-1, side, side, 3)
    np.save(file, np.resize(tiles, (images, side, side, 3)))
    return file


def fill_shard(shard: Path, images: int, content: bytes) -> Path:
    with tarfile.open(shard, "w") as archive:
        for number in range(images):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return shard


def copies_of_hook(hook: Path, count: int, folder: Path) -> dict[str, dict[str, str]]:
    """A value for the key `plugins`. Each instance has a file of its own, so that each is opened, hashed and loaded."""
    names = [f"hook{number}" for number in range(count)]
    return {name: {"use": str(shutil.copy(hook, folder / f"{name}.so"))} for name in names}
