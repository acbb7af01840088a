"""Hands a hook's class to another process. One from a notebook or a script travels as a pickle, beside its source."""

import ast
import hashlib
import inspect
import linecache
import os
import sys
from pathlib import Path
from typing import Any

from ._reader.source import CELLS
from .errors import Problem, Refused
from .hook import Hook

Cell = tuple[str, int, str]  # a file, the first line or 0, and text


def _own_functions(hook_class: type) -> list[Any]:
    functions = [inspect.unwrap(each) for each in vars(hook_class).values() if inspect.isfunction(each)]
    return [each for each in functions if each.__qualname__.startswith(hook_class.__qualname__ + ".")]


def _source_of(item: Any) -> tuple[Cell, ast.AST, dict[str, Any]] | None:  # noqa: ANN401
    """Of a class or a function, with the names that it sees. inspect finds no class of a notebook, but a method knows
    its cell."""
    function = next(iter(_own_functions(item)), None) if isinstance(item, type) else item
    scope = function.__globals__ if function else vars(sys.modules[item.__module__])
    file = function.__code__.co_filename if function else scope.get("__file__", "")
    lines = linecache.getlines(file, scope)
    # A notebook's cell may hold lines such as %time, which are no Python.
    tree = ast.parse("".join("\n" if line.startswith(("%", "!")) else line for line in lines))
    for node in ast.walk(tree):
        if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name != item.__name__:
            continue
        first = min(each.lineno for each in [node, *node.decorator_list])
        if function is None or first <= function.__code__.co_firstlineno <= (node.end_lineno or 0):
            text = ("if 1:\n" if node.col_offset else "pass\n") + "".join(lines[first - 1 : node.end_lineno])
            return (file, first, text), node, scope
    return None


def _stand_in(name: str, value: object) -> str:
    """A line that tells the reader as much of a global name as it needs."""
    package = sys.modules["sslrun"]
    if value is package:
        return f"import sslrun as {name}"
    if public := [each for each in package.__all__ if getattr(package, each) is value]:
        return f"from sslrun import {public[0]} as {name}"
    value = str(value) if isinstance(value, Path) else value
    items = value if isinstance(value, list | tuple) and len(value) <= 256 else [value]
    is_plain = all(type(each) in (bool, int, float, str) and repr(each) not in ("inf", "-inf", "nan") for each in items)
    return f"{name} = {value!r}" if is_plain else f"{name} = object()"


def cells_of(hook_class: type[Hook]) -> str:
    """The text of a file in which the reader finds the class, its bases, and the functions that they use."""
    names: dict[str, object] = {}
    cells: list[Cell] = []
    items: list[Any] = [each for each in reversed(hook_class.__mro__) if each not in (object, Hook)]
    for item in items:  # which grows
        found = _source_of(item)
        if found is None and isinstance(item, type) and issubclass(item, Hook):
            text = f"the source of the class {item.__name__} cannot be found, and a hook is checked by its source"
            raise Refused([Problem(text, "define it in a file or a notebook, with at least one method")])
        if found is None:
            continue
        cell, node, scope = found
        cells.append(cell)
        used = {word.id for word in ast.walk(node) if isinstance(word, ast.Name)}
        functions = _own_functions(item) if isinstance(item, type) else [item]
        enclosed = {name for function in functions for name in function.__code__.co_freevars}
        names.update({**{name: scope[name] for name in used & scope.keys()}, **dict.fromkeys(enclosed & used)})
        helpers = [
            inspect.unwrap(scope[name]) for name in sorted(used & scope.keys()) if inspect.isfunction(scope[name])
        ]
        items += [each for each in helpers if getattr(each, "__globals__", None) is scope and each not in items]
    prelude = "\n".join(_stand_in(name, value) for name, value in sorted(names.items()))
    return f"{CELLS} = {[('', 0, prelude), *cells]!r}\n"


def reference_to(hook_class: type[Hook], out: Path) -> str:
    """For --plugins. It is the same each time for one output folder, so that a resume finds the same config."""
    name = hook_class.__name__
    module = sys.modules.get(hook_class.__module__)
    file = getattr(module, "__file__", None)
    is_in_plain_file = file and hook_class.__qualname__ == name and hook_class.__module__ != "__main__"
    if is_in_plain_file and not getattr(module, "__package__", None):
        return f"{file}:{name}"
    import cloudpickle

    cache = (
        os.environ.get("SSLRUN_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ssl-run"
    )
    path = Path(cache, "classes", hashlib.sha256(bytes(out.resolve())).hexdigest()[:16], f"{name}.py").absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    folders = [str(Path(each).resolve()) for each in sys.path]
    path.write_text(
        f"{cells_of(hook_class)}import pickle, sys\n"
        f"sys.path += [each for each in {folders!r} if each not in sys.path]\n"
        f"{name} = pickle.loads({cloudpickle.dumps(hook_class)!r})\n",
        encoding="utf-8",
    )
    return f"{path}:{name}"
