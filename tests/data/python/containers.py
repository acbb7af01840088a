"""The same labelled images, stored in each way by that format's usual library."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from support import curve, sets, ssl_run, tiny_config

CLASSES = ["cat", "dog"]


def samples(count=32, size=32):
    """(class, file name, bytes), in a folder's order."""
    random = np.random.default_rng(0)
    made = []
    for number in range(count):
        file = io.BytesIO()
        Image.fromarray(random.integers(0, 256, (size, size, 3), np.uint8)).save(file, "PNG")
        made.append((CLASSES[2 * number // count], f"{number:05}.png", file.getvalue()))
    return made


def with_folder(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def write_folder(path, items):
    for label, name, data in items:
        with_folder(Path(path, label, name)).write_bytes(data)
    return path


def write_zip(path, items, prefix="", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(with_folder(path), "a", method) as archive:
        for label, name, data in reversed(items):
            archive.writestr(f"{prefix}{label}/{name}", data)
    return path


def write_tar(path, items, label_member=lambda label: ("cls", label.encode()), compression=""):
    with tarfile.open(with_folder(path), f"w:{compression}", format=tarfile.USTAR_FORMAT) as archive:
        for label, name, data in items:
            extension, text = label_member(label)
            for member, content in ((name, data), (f"{Path(name).stem}.{extension}", text)):
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return path


def write_shards(folder, items, count, compression=""):
    size = len(items) // count
    for number in range(count):
        name = f"{folder}/{number:03}.tar{'.' if compression else ''}{compression}"
        write_tar(name, items[number * size : (number + 1) * size], compression=compression)
    return folder


def write_parquet(path, items, **options):
    """As Hugging Face's datasets writes it. Its classes are not in the order of their names."""
    names = CLASSES[::-1]
    features = {"image": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
    table = pa.table(
        {
            "image": [{"bytes": data, "path": name} for _, name, data in items],
            "label": [names.index(label) for label, _, _ in items],
        },
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pq.write_table(table, with_folder(path), **({"row_group_size": 5} | options))
    return path


def train(data, *settings, out=None, status=0, words=()):
    """Gives what it printed."""
    out = out or f"run-{len(list(Path().glob('run-*')))}"
    return ssl_run(tiny_config(), "--out", out, *words, *sets(f"data.train={data}", *settings), status=status)


def losses(data, *settings, words=()):
    out = f"run-{len(list(Path().glob('run-*')))}"
    train(data, *settings, out=out, words=words)
    assert len(curve(out)) >= 8
    return curve(out)


def refusal(data, *settings):
    return ssl_run("check", tiny_config(), *sets(f"data.train={data}", *settings), status=2)
