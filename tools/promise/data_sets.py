"""Writes small labelled data sets, in each form that ssl-run reads."""

import io
import struct
import subprocess
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from random import Random

SOURCES = ("npy", "idx", "folder", "list", "shards", "packed")
CLASSES = 3


@dataclass
class Images:
    count: int
    height: int
    width: int
    channels: int

    def pixels(self, random: Random, count: int = 1) -> bytes:
        return random.randbytes(count * self.height * self.width * self.channels)


def png(images: Images, random: Random) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", images.width, images.height, 8, 0 if images.channels == 1 else 2, 0, 0, 0)
    rows = b"".join(b"\0" + random.randbytes(images.width * images.channels) for _ in range(images.height))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def npy(kind: str, shape: tuple[int, ...], values: bytes) -> bytes:
    header = repr({"descr": kind, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + values


def idx(shape: tuple[int, ...], values: bytes) -> bytes:
    return struct.pack(f">3sB{len(shape)}I", b"\0\0\x08", len(shape), *shape) + values


def write_shard(path: Path, files: list[bytes], labels: bytes) -> None:
    with tarfile.open(path, "w") as shard:
        for index, (file, label) in enumerate(zip(files, labels, strict=True)):
            for extension, content in (("png", file), ("cls", str(label).encode())):
                member = tarfile.TarInfo(f"{index}.{extension}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))


def write_data(program: Path, stem: Path, source: str, images: Images, random: Random) -> Path:
    """Gives what `data.train` is to name."""
    labels = bytes(index % CLASSES for index in range(images.count))
    shape = (images.count, images.height, images.width, images.channels)
    if source == "npy":
        Path(f"{stem}_labels.npy").write_bytes(npy("|u1", shape[:1], labels))
        Path(f"{stem}.npy").write_bytes(npy("|u1", shape, images.pixels(random, images.count)))
        return Path(f"{stem}.npy")
    if source == "idx":
        Path(f"{stem}-labels-idx1").write_bytes(idx(shape[:1], labels))
        Path(f"{stem}-images-idx4").write_bytes(idx(shape, images.pixels(random, images.count)))
        return Path(f"{stem}-images-idx4")
    files = [png(images, random) for _ in labels]
    if source == "shards":
        write_shard(stem.with_suffix(".tar"), files, labels)
        return stem.with_suffix(".tar")
    paths = [stem / str(label) / f"{index}.png" for index, label in enumerate(labels)]
    for path, file in zip(paths, files, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file)
    if source == "list":
        stem.with_suffix(".csv").write_text("path,label\n" + "".join(f"{path},{path.parent.name}\n" for path in paths))
        return stem.with_suffix(".csv")
    if source == "packed":
        subprocess.run([program, "data", "pack", stem, "--to", f"{stem}.images"], check=True, capture_output=True)
        return Path(f"{stem}.images")
    return stem
