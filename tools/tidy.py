"""Runs clang-tidy on every file of the checkout that the build compiles, once each, on all cores.

Usage: tidy.py BUILD COMPILERS PASSED [FILE...], where COMPILERS is the conda prefix of the build's gcc.

Sources that the build compiles as one batch are read as one too, since parsing their headers is most of the work.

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
from dataclasses import dataclass, field
from pathlib import Path

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parent.parent


@dataclass
class Command:
    directory: str
    file: str
    arguments: list[str]
    parts: list[tuple[int, str]] = field(default_factory=list)  # of a batch: how many lines precede each source


def clang_flags(compilers: Path) -> list[str]:
    target = f"{platform.machine()}-conda-linux-gnu"
    gcc = next((compilers / "lib/gcc" / target).iterdir())
    places = [f"--target={target}", f"--gcc-install-dir={gcc}", f"--sysroot={compilers / target / 'sysroot'}"]
    # clang-tidy defines the macro by itself, and the search for included files must take the same branches.
    return [*places, "--no-default-config", "-w", "-D__clang_analyzer__"]


def join_sources(sources: list[str], joined: Path) -> list[tuple[int, str]]:
    """Pastes them into one file, since some checks pass over whatever the main file includes."""
    text = ""
    parts = []
    for source in sources:
        parts.append((text.count("\n"), source))
        # A macro makes the check for duplicate includes forget those before it.
        text += Path(source).read_text() + "#define END_OF_SOURCE\n#undef END_OF_SOURCE\n"
    joined.write_text(text)
    return parts


def with_true_places(report: str, command: Command | None) -> str:
    if command is None or not command.parts:
        return report

    def place(match: re.Match[str]) -> str:
        line = int(match[1])
        before, source = max(part for part in command.parts if part[0] < line)
        return f"{source}:{line - before}"

    return re.sub(re.escape(command.file) + r":(\d+)", place, report)


def commands_by_file(build: Path, tools: Path, flags: list[str], in_batches: bool) -> dict[Path, Command]:
    """A source that is built in several variants is read in its first. Those that the build writes are left out."""
    commands: dict[Path, Command] = {}
    seen: set[str] = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        words = shlex.split(entry["command"])
        start = [
            str(tools / ("clang" if file.suffix == ".c" else "clang++")),
            *words[1 : words.index("-o")],
            *flags,
            "-c",
        ]
        sources = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [str(file)]
        sources = [source for source in sources if source not in seen and build not in Path(source).parents]
        seen.update(sources)
        if in_batches and len(sources) > 1:
            joined = file.with_suffix(".joined.cpp")
            commands[joined] = Command(
                entry["directory"], str(joined), [*start, str(joined)], join_sources(sources, joined)
            )
        else:
            commands.update({Path(source): Command(entry["directory"], source, [*start, source]) for source in sources})
    return commands


def write_database(path: Path, commands: list[Command]) -> None:
    path.write_text(
        json.dumps([{"directory": each.directory, "file": each.file, "arguments": each.arguments} for each in commands])
    )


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
    lines = [tool, command.directory, *command.arguments]
    lines += [f"{path} {digest_of(path)}" for path in [SCRIPT, ROOT / ".clang-tidy", *read]]
    text = "\n".join(lines)
    for name, folder in (("BUILD", build), ("ROOT", ROOT)):
        text = re.sub(re.escape(str(folder)) + r'(?=[/"]|$)', f"\0{name}", text, flags=re.MULTILINE)
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def main() -> None:
    build, compilers, passed, *named = (Path(word).resolve() for word in sys.argv[1:])
    program = Path(shutil.which("clang-tidy") or sys.exit("error: there is no clang-tidy on the PATH"))
    tool = subprocess.check_output([program, "--version"], text=True) + digest_of(program)
    commands = commands_by_file(build, program.parent, clang_flags(compilers), in_batches=not named)
    files = named or list(commands)
    passed.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as folder:
        write_database(Path(folder) / "compile_commands.json", list(commands.values()))
        read = files_read([commands[file] for file in files if file in commands], program.parent, Path(folder))

        def record_of(file: Path) -> Path | None:
            return passed / name_of_inputs(tool, commands[file], read[file], build) if file in read else None

        records = {file: record_of(file) for file in files}
        due = [file for file, record in records.items() if record is None or not record.exists()]
        due.sort(key=lambda file: -len(read.get(file, [])))  # the slowest first, so that no core is left with one
        print(f"clang-tidy: {len(due)} to read, {len(records) - len(due)} passed before", file=sys.stderr, flush=True)

        def is_clean(file: Path) -> bool:
            tidy = [str(program), "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", folder, str(file)]
            done = subprocess.run(tidy, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                print(with_true_places(done.stdout, commands.get(file)), done.stderr, file=sys.stderr, flush=True)
            elif (record := records[file]) and record == record_of(file):  # else it was edited meanwhile
                record.touch()
            return done.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            unclean = list(pool.map(is_clean, due)).count(False)
    if unclean:
        sys.exit(f"clang-tidy objects to {unclean} of {len(files)} files")


if __name__ == "__main__":
    main()
