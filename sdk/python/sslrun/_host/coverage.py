"""Which lines of a hook's functions run, for `validate --coverage`."""

import ast
import sys
from importlib.util import decode_source
from pathlib import Path
from types import FrameType
from typing import Any

from .._abi.failures import shown

_lines: dict[tuple[str, int], bool] = {}  # whether each has been reached


def list_lines(source: str, path: str) -> dict[str, list[str]]:
    text = decode_source(Path(source).read_bytes())
    numbers = {
        statement.lineno
        for function in ast.walk(ast.parse(text))
        if isinstance(function, ast.FunctionDef)
        for part in function.body
        for statement in ast.walk(part)
        if isinstance(statement, ast.stmt) and _is_code(statement)
    }
    _lines.update({(path, number): False for number in sorted(numbers)})
    lines = text.split("\n")
    return {"lines": [f"{shown(path)}:{number}: {lines[number - 1].strip()}" for _, number in _lines]}


def _is_code(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Constant)
    return not isinstance(statement, ast.Global | ast.Nonlocal | ast.Pass | ast.Try | ast.FunctionDef | ast.ClassDef)


def trace_lines() -> None:
    files = {file for file, _ in _lines}

    def trace(frame: FrameType, event: str, _: object) -> Any:  # noqa: ANN401
        if event == "line" and (frame.f_code.co_filename, frame.f_lineno) in _lines:
            _lines[frame.f_code.co_filename, frame.f_lineno] = True
        return trace if frame.f_code.co_filename in files else None

    sys.settrace(trace)


def reached_lines() -> dict[str, str]:
    return {"reached": "".join("1" if reached else "0" for reached in _lines.values())}
