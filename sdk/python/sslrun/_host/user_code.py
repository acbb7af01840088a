"""Runs users' files."""

import inspect
import linecache
import random
import sys
import types
from collections.abc import Callable
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from .._reader.source import CELLS

_modules: dict[tuple[str, bytes], types.ModuleType] = {}
_targets: dict[str, Any] = {}


def _remember_lines(path: str, text: str) -> None:
    """For tracebacks and pdb. Without a time, the entry is never compared with a file."""
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)


def run_module(path: str, data: bytes, has_neighbours: bool = True) -> types.ModuleType:
    """From these very bytes, and under a name that no installed module has."""
    if (path, data) in _modules:
        return _modules[path, data]
    # Last, so that a file such as wandb.py does not hide the package that it imports.
    if has_neighbours and str(Path(path).parent) not in sys.path:
        sys.path.append(str(Path(path).parent))
    module = types.ModuleType(f"sslrun_file_{len(_modules)}_{Path(path).stem}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    text = decode_source(data)
    _remember_lines(path, text)
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    for file, first_line, cell in getattr(module, CELLS, []):
        if first_line and not Path(file).exists():
            _remember_lines(file, "\n" * (first_line - 1) + cell.partition("\n")[2])
    if "torch" in sys.modules:  # the engine shares this switch, and would train nothing
        sys.modules["torch"].set_grad_enabled(True)
    _modules[path, data] = module
    return module


def find_target(target: str) -> Any:  # noqa: ANN401
    """FILE.py:NAME. A file that is edited during the run is not read again."""
    if target not in _targets:
        file, _, name = target.rpartition(":")
        _targets[target] = getattr(run_module(file, Path(file).read_bytes()), name)
    return _targets[target]


def call_factory(factory: Callable[..., Any], offered: dict[str, int], keywords: dict[str, object]) -> Any:  # noqa: ANN401
    """It gets those of the offered facts that it has an argument for."""
    wanted = inspect.signature(factory).parameters
    return factory(**{**{name: value for name, value in offered.items() if name in wanted}, **keywords})


def seed_generators(seed: int, on_gpu: bool = False) -> None:
    """So that whatever the code draws is the same after a resume."""
    import torch

    torch.default_generator.manual_seed(seed)
    if on_gpu:
        torch.cuda.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)
