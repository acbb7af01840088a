"""A function for each request that the host makes with `ask_python`."""

import ctypes
import hashlib
import sys
from pathlib import Path
from typing import Any

from .._abi.failures import describe, shown
from .._abi.table import HookTable
from .._reader import reading
from .._reader.names import is_installed
from ..errors import Problem, Refused
from . import coverage
from .user_code import run_module

_tables: dict[tuple[str, str, str], HookTable] = {}


def read_hook(source: str, path: str, wanted: str) -> dict[str, Any]:
    return reading.read_hook(Path(source).read_bytes(), path, wanted)


def check_parts(parts: list[dict[str, Any]]) -> None:
    problems = []
    for part in parts:
        try:
            reading.check_part(**part)
        except Refused as refusal:
            problems += refusal.problems
    if problems:
        raise Refused(dict.fromkeys(problems))


def import_torch(version: str) -> None:
    if not is_installed("torch"):
        return
    import torch

    if not torch.__version__.startswith(version + "."):
        text = f"{sys.executable} has torch {torch.__version__}, and this ssl-run is built for {version}"
        raise Refused([Problem(text, f"run: {sys.executable} -m pip install 'torch=={version}.*'")])
    from . import models  # noqa: F401  (it registers the operator that the engine calls)


def load_hook(source: str, path: str, digest: str, name: str, manifest: str, has_neighbours: bool) -> dict[str, int]:
    key = (path, digest, name)
    if key not in _tables:
        data = Path(source).read_bytes()
        if digest != "sha256:" + hashlib.sha256(data).hexdigest():
            raise Refused(
                [Problem(f"hook file {shown(path)} has been changed since it was checked", "run the command again")]
            )
        try:
            _tables[key] = HookTable(getattr(run_module(path, data, has_neighbours), name), manifest)
        except BaseException as error:
            raise Refused(
                [Problem(f"hook file {shown(path)} cannot be loaded: {describe(error)}", f"mend {shown(path)}")]
            ) from None
    return {"table": ctypes.addressof(_tables[key].struct)}


def transform(**request: Any) -> None:  # noqa: ANN401
    from . import views

    views.transform(**request)


list_lines, trace_lines, reached_lines = coverage.list_lines, coverage.trace_lines, coverage.reached_lines
