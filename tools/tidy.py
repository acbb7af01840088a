"""Runs clang-tidy on every file of the checkout that the build compiles, once each, on all cores.

Usage: tidy.py BUILD COMPILERS [FILE...], where COMPILERS is the conda prefix of the build's gcc.
"""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def commands_by_file(build: Path) -> dict[Path, dict[str, str]]:
    """A file that is built in several variants is read in its first, and the files of a unity build one by one."""
    commands: dict[Path, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        parts = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [str(file)]
        for part in parts:
            command = f"{entry['command'].rpartition(' -c ')[0]} -c {shlex.quote(part)}"
            commands.setdefault(Path(part), {"directory": entry["directory"], "file": part, "command": command})
    return commands


def main() -> None:
    build, compilers, *named = (Path(word).resolve() for word in sys.argv[1:])
    commands = commands_by_file(build)
    files = named or [file for file in commands if build not in file.parents]
    target = f"{platform.machine()}-conda-linux-gnu"
    gcc = next((compilers / "lib/gcc" / target).iterdir())
    flags = [f"--target={target}", f"--gcc-install-dir={gcc}", f"--sysroot={compilers / target / 'sysroot'}", "-w"]

    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def is_clean(file: Path) -> bool:
            command = ["clang-tidy", "--quiet", "-p", folder, *(f"--extra-arg={flag}" for flag in flags), str(file)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                print(done.stdout, done.stderr, file=sys.stderr, flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            unclean = list(pool.map(is_clean, files)).count(False)
    if unclean:
        sys.exit(f"clang-tidy objects to {unclean} of {len(files)} files")


if __name__ == "__main__":
    main()
