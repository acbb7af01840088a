"""Measures what verifying a pack of ten hooks adds to the start of a run. Commands that are compared take turns."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from bench import seconds_of, show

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


def measure(build: Path, rounds: int, folder: Path) -> None:
    program = str(build / "bin" / "ssl-run")
    os.environ["SSLRUN_HOME"] = str(folder / "home")
    files = [str(shutil.copy(build / "lib/sslrun/plugins" / f"{hook}.so", folder)) for hook in HOOKS]
    pack, key = str(folder / "ten"), str(folder / "key")
    for words in (
        ("pack", "keygen", key, "--no-password"),
        ("pack", "build", "--name", "ten", "--version", "1", "--to", pack, *files),
        ("pack", "sign", pack, "--key", f"{key}.key"),
        ("trust", "add", f"{key}.pub"),
        ("pack", "install", pack),
    ):
        seconds_of([program, *words])

    check = [program, "check", str(write_config(folder)), "--out", str(folder / "out")]
    commands = (check, [*check, "--plugins", ",".join(files)], [*check, "--plugins", "ten", "--require-signed"])
    turns = [[1000 * seconds_of(command) for command in commands] for _ in range(rounds)]
    kilobytes = sum(Path(file).stat().st_size for file in files) // 1000
    show("check, with the default hooks", [plain for plain, _, _ in turns], "ms", 1)
    show(f"what a pack of ten hooks, {kilobytes} kB, adds", [packed - plain for plain, _, packed in turns], "ms", 1)
    show("the same, over those ten as loose files", [packed - loose for _, loose, packed in turns], "ms", 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench packs", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments.build.resolve(), arguments.rounds, Path(folder))


if __name__ == "__main__":
    main()
