"""What verifying a pack of ten hooks adds to the start of a run."""

import os
import shutil
from functools import partial
from pathlib import Path

from measure import Bench, differences, heading, output_of, seconds_of, show

# Stock hooks in C++ that are not loaded by default.
HOOKS = [
    "collapse_check",
    "early_stop",
    "freeze",
    "model_summary",
    "plateau",
    "profile",
    "report",
    "rollback",
    "tensorboard",
    "time_limit",
]


def write_config(folder: Path) -> Path:
    """Four blank images, so that opening the data takes next to no time."""
    header = b"".join(number.to_bytes(4, "big") for number in (0x803, 4, 16, 16))
    (folder / "images-idx3-ubyte").write_bytes(header + bytes(4 * 16 * 16))
    (folder / "run.yaml").write_text("data: {train: images-idx3-ubyte}\ntrain: {batch_size: 4}\n")
    return folder / "run.yaml"


def packs(bench: Bench) -> None:
    heading("Packs")
    folder = bench.scratch
    os.environ["SSLRUN_HOME"] = str(folder / "home")
    files = [str(shutil.copy(bench.stock_hook(hook), folder)) for hook in HOOKS]
    pack, key = str(folder / "ten"), str(folder / "key")
    for words in (
        ("pack", "keygen", key, "--no-password"),
        ("pack", "build", "--name", "ten", "--version", "1", "--to", pack, *files),
        ("pack", "sign", pack, "--key", f"{key}.key"),
        ("trust", "add", f"{key}.pub"),
        ("pack", "install", pack),
    ):
        output_of(bench.command(*words))
    config = write_config(folder)

    def milliseconds(*flags: str) -> float:
        return 1000 * seconds_of(bench.command("check", config, "--out", bench.out, *flags))

    choices = ((), ("--plugins", ",".join(files)), ("--plugins", "ten", "--require-signed"))
    plain, loose, packed = bench.in_turns({flags: partial(milliseconds, *flags) for flags in choices}).values()
    kilobytes = sum(Path(file).stat().st_size for file in files) // 1000
    show("check, with the default hooks", plain, "ms", 1)
    show(f"what a pack of ten hooks, {kilobytes} kB, adds", differences(packed, plain), "ms", 1)
    show("the same, over those ten as loose files", differences(packed, loose), "ms", 1)
