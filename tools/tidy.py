"""Runs clang-tidy on every file of the checkout that the build compiles, once each, on all cores.

Usage: tidy.py BUILD COMPILERS PASSED [FILE...], where COMPILERS is the conda prefix of the build's gcc.

The folder PASSED has an empty file for each set of inputs that has passed, and a source with those inputs is skipped.
They are the tool, its settings, this script, the command, and the name and bytes of each file that the preprocessor
reads or finds. The folders of the checkout and of the build are left out of names, so all checkouts share the record.
"""

import functools
import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parent.parent


@dataclass
class Command:
    directory: str
    file: str
    arguments: list[str]


def clang_flags(compilers: Path) -> list[str]:
    target = f"{platform.machine()}-conda-linux-gnu"
    gcc = next((compilers / "lib/gcc" / target).iterdir())
    places = [f"--target={target}", f"--gcc-install-dir={gcc}", f"--sysroot={compilers / target / 'sysroot'}"]
    # clang-tidy defines the macro by itself, and the search for included files must take the same branches.
    return [*places, "--no-default-config", "-w", "-D__clang_analyzer__"]


def commands_by_file(build: Path, tools: Path, flags: list[str]) -> dict[Path, Command]:
    """A file that is built in several variants is read in its first, and the files of a unity build one by one."""
    commands: dict[Path, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        words = shlex.split(entry["command"])
        driver = tools / ("clang" if file.suffix == ".c" else "clang++")
        parts = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [str(file)]
        for part in parts:
            arguments = [str(driver), *words[1 : words.index("-o")], *flags, "-c", part]
            commands.setdefault(Path(part), Command(entry["directory"], part, arguments))
    return commands


def write_database(path: Path, commands: list[Command]) -> None:
    path.write_text(json.dumps([vars(command) for command in commands]))


def files_read(commands: list[Command], tools: Path, scratch: Path) -> dict[Path, list[Path]]:
    """Asked anew each time, since a new header can hide an old one. A source that cannot be preprocessed is absent."""
    write_database(scratch / "scan.json", commands)
    scan = [str(tools / "clang-scan-deps"), "-format=make", f"-compilation-database={scratch / 'scan.json'}"]
    rules = subprocess.run(scan, capture_output=True, text=True, check=False).stdout
    found = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        words = re.findall(r"(?:\\ |\S)+", rule.partition(": ")[2])
        paths = [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
        if paths and all(path.is_absolute() for path in paths):
            found[paths[0]] = paths
    return found


@functools.cache
def digest_of_version(path: Path, _version: tuple[int, int, int]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest_of(path: Path) -> str:
    try:
        status = path.stat()
        return digest_of_version(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return "absent"


def name_of_inputs(tool: str, command: Command, read: list[Path], build: Path) -> str:
    folders = {folder for path in read if ROOT in path.parents for folder in path.parents}
    settings = sorted(path for folder in folders if (path := folder / ".clang-tidy").exists())
    lines = [tool, command.directory, *command.arguments]
    lines += [f"{path} {digest_of(path)}" for path in [SCRIPT, *settings, *read]]
    text = "\n".join(lines)
    for name, folder in (("BUILD", build), ("ROOT", ROOT)):
        text = re.sub(re.escape(str(folder)) + r'(?=[/"]|$)', f"\0{name}", text, flags=re.MULTILINE)
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def main() -> None:
    build, compilers, passed, *named = (Path(word).resolve() for word in sys.argv[1:])
    program = Path(shutil.which("clang-tidy") or sys.exit("error: there is no clang-tidy on the PATH"))
    tool = subprocess.check_output([program, "--version"], text=True) + digest_of(program)
    commands = commands_by_file(build, program.parent, clang_flags(compilers))
    files = named or [file for file in commands if build not in file.parents]
    passed.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as folder:
        write_database(Path(folder) / "compile_commands.json", list(commands.values()))
        read = files_read([commands[file] for file in files if file in commands], program.parent, Path(folder))

        def record_of(file: Path) -> Path | None:
            return passed / name_of_inputs(tool, commands[file], read[file], build) if file in read else None

        records = {file: record_of(file) for file in files}
        due = [file for file, record in records.items() if record is None or not record.exists()]
        print(f"clang-tidy: {len(due)} to read, {len(records) - len(due)} passed before", file=sys.stderr, flush=True)

        def is_clean(file: Path) -> bool:
            done = subprocess.run([program, "--quiet", "-p", folder, file], capture_output=True, text=True, check=False)
            if done.returncode != 0:
                print(done.stdout, done.stderr, file=sys.stderr, flush=True)
            elif (record := records[file]) and record == record_of(file):  # else it was edited meanwhile
                record.touch()
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            unclean = list(pool.map(is_clean, due)).count(False)
    if unclean:
        sys.exit(f"clang-tidy objects to {unclean} of {len(files)} files")


if __name__ == "__main__":
    main()
