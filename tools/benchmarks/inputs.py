"""The data that benchmarks read, made on the spot."""

import importlib.util
import io
import tarfile
from pathlib import Path

PHOTOGRAPH_SIZE = (500, 375)  # ImageNet's most common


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


def fill_folder(folder: Path, files: int, contents: list[bytes], classes: int = 1) -> Path:
    """Names are as long as ImageNet's. Every hundred are links to one file, which spares the disk."""
    for number in range(files):
        name = f"n{number * classes // files:08}"
        place = folder / name if classes > 1 else folder
        file = place / f"{name}_{number:07}.JPEG"
        place.mkdir(parents=True, exist_ok=True)
        if number % 100 == 0:
            (original := file).write_bytes(contents[number // 100 % len(contents)])
        else:
            file.hardlink_to(original)
    return folder


def fill_shard(shard: Path, images: int, content: bytes) -> Path:
    with tarfile.open(shard, "w") as archive:
        for number in range(images):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return shard
