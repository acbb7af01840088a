"""Runs the program for the functions of the package. A notebook has threads, so it cannot be the one that forks."""

import codecs
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

from ._native_tree import PROGRAM, environment
from .errors import Failed, Interrupted, Problem, Refused

PathLike = str | os.PathLike[str]
REFUSED, SAVED = 2, 75


class Ended(NamedTuple):
    status: int
    output: str  # empty unless it was kept


def flags(name: str, values: Iterable[PathLike]) -> list[str]:
    return [f"--{name}={os.fspath(value)}" for value in ([values] if isinstance(values, str) else values)]


def settings(values: Mapping[str, object] | None) -> list[str]:
    """JSON is YAML too."""
    return [
        f"--set={key}={json.dumps(value, default=_plain, ensure_ascii=False)}" for key, value in (values or {}).items()
    ]


def _plain(value: Any) -> object:  # noqa: ANN401
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # of NumPy or PyTorch
        return value.tolist()
    raise TypeError(f"a setting is a {type(value).__name__}, expected a number, text, a path, a list or a dict")


def _pass_on(pipe: IO[bytes], stream: TextIO) -> None:
    for text in codecs.iterdecode(pipe, "utf-8", errors="replace"):
        stream.write(text)
        stream.flush()


def _wait(process: "subprocess.Popen[bytes]") -> bool:
    """Says whether Ctrl-C was pressed. The first one has the run saved, and the second ends it at once."""
    presses = 0
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            presses += 1
            process.terminate() if presses == 1 else process.kill()
    return presses > 0


def run(words: list[str], keeps_output: bool = False, quiet: bool = False) -> Ended:
    """Raises for any status but 0 and 75. In a terminal the program writes to it, and elsewhere to sys.stderr."""
    with tempfile.TemporaryDirectory(prefix="sslrun-") as folder, (Path(folder) / "output").open("wb") as kept:
        report = Path(folder) / "problems.json"
        passes_on = not quiet and sys.stderr is not sys.__stderr__
        shown: Any = subprocess.PIPE if passes_on else None
        with subprocess.Popen(
            ["ssl-run", *words],
            executable=PROGRAM,
            env={**environment(), "SSLRUN_PROBLEMS": str(report)},
            stdout=kept if keeps_output else subprocess.DEVNULL if quiet else shown,
            stderr=subprocess.DEVNULL if quiet else shown,
        ) as process:
            pipes = [
                (pipe, stream) for pipe, stream in ((process.stdout, sys.stdout), (process.stderr, sys.stderr)) if pipe
            ]
            threads = [threading.Thread(target=_pass_on, args=each) for each in pipes]
            for thread in threads:
                thread.start()
            was_interrupted = _wait(process)
            for thread in threads:
                thread.join()
        if was_interrupted:
            raise Interrupted("the same call goes on from the last checkpoint")
        if process.returncode not in (0, SAVED):
            found = json.loads(report.read_text())["problems"] if report.exists() else []
            problems = [Problem(each["text"], each["fix"], tuple(each["notes"])) for each in found]
            unexplained = Problem(f"ssl-run ended with status {process.returncode}", "see what it printed")
            raise (Refused if process.returncode == REFUSED else Failed)(problems or [unexplained])
        return Ended(process.returncode, Path(kept.name).read_text())
