"""Where the program is, and the environment in which it finds this Python and its torch."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from .errors import Problem, Refused

_PACKAGE = Path(__file__).resolve().parent
IS_WHEEL = (_PACKAGE / "_native").exists()
ROOT = _PACKAGE / "_native" if IS_WHEEL else _PACKAGE.parents[2]  # else this is ROOT/lib/python/sslrun
PROGRAM = ROOT / "bin/ssl-run"


def environment() -> dict[str, str]:
    variables = {**os.environ, "SSLRUN_PYTHON": sys.executable, "SSLRUN_FETCH": "1"}
    if not IS_WHEEL:
        return variables
    # The engine looks beside this package by itself. conda's torch has only links there, without what they need.
    libraries = (_torch_folder() / "lib/libtorch_cpu.so").resolve().parent
    if libraries != _PACKAGE.parent / "torch/lib":
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
    return variables


def _torch_folder() -> Path:
    """Without importing it, which takes seconds."""
    wanted = (ROOT / "torch-version").read_text()
    spec = find_spec("torch")
    folder = Path(spec.origin).resolve().parent if spec and spec.origin else None
    found = re.search(r"__version__ = .([\w.+]+)", (folder / "version.py").read_text()) if folder else None
    if folder is None or found is None or not found[1].startswith(wanted + "."):
        has = f"torch {found[1]}" if found else "no torch"
        text = f"{sys.executable} has {has}, and this ssl-run is built for {wanted}"
        raise Refused([Problem(text, f"run: {sys.executable} -m pip install 'torch=={wanted}.*'")])
    return folder
