"""Imports and global names that would fail when their line runs, however late that is."""

import ast
import builtins
import difflib
import pkgutil
import symtable
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..errors import Problem
from .source import Source, closest


def imports_in(node: ast.AST, at_top: bool = True) -> Iterator[tuple[ast.AST, str]]:
    """Each top-level package that the code cannot do without. One under `try`, or a module's `if`, may be optional."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((child, each.name.partition(".")[0]) for each in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield child, "." if child.level else str(child.module).partition(".")[0]
        elif not (_catches_import_error(child) or (at_top and isinstance(child, ast.If))):
            yield from imports_in(child, at_top and not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef))


def _catches_import_error(node: ast.AST) -> bool:
    caught = [each.context_expr for each in node.items] if isinstance(node, ast.With) else []
    caught += [each.type or ast.Name("Exception") for each in getattr(node, "handlers", [])]
    words = {each.id for expression in caught for each in ast.walk(expression) if isinstance(each, ast.Name)}
    return bool(words & {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"})


def is_installed(package: str) -> bool:
    return package in sys.modules or find_spec(package) is not None


def install_advice(package: str) -> str:
    return f"install {package} for {sys.executable}, or set SSLRUN_PYTHON to a Python that has it"


def _check_submodules(source: Source, node: ast.AST) -> None:
    """A package can make a submodule as it is imported, so only a near miss of one that has a file is refused."""
    names = [each.name for each in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "") or ""]
    for package, *parts in (name.split(".") for name in names if "." in name):
        spec = find_spec(package) if package not in sys.modules else None
        folders = list(spec.submodule_search_locations or []) if spec else []
        for part in parts:
            known = [module.name for module in pkgutil.iter_modules(folders) if not module.name.startswith("_")]
            near = difflib.get_close_matches(part, known, 1, cutoff=0.85)
            if near and near != [part] and PathFinder.find_spec(part, folders) is None:
                source.report(node, f"{package} has no module {part}", "correct the name", (f"closest: {near[0]}",))
            folders = [str(Path(folder, part)) for folder in folders]


def lacking_imports(source: Source) -> list[Problem]:
    problems = []
    for node, package in imports_in(source.tree):
        if node not in source.tree.body:  # which is left to loading
            _check_submodules(source, node)
        file = Path(source.files.get(node, source.path))
        if package == ".":
            source.report(
                node, "the import is relative, and the file is run on its own", "import the module by its full name"
            )
        elif not is_installed(package) and (
            package == file.stem or PathFinder.find_spec(package, [str(file.parent)]) is None
        ):
            problems.append(
                source.problem(node, f"it imports {package}, which is not installed", install_advice(package))
            )
    return problems


def _tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield table
    for child in table.get_children():
        yield from _tables(child)


def check_names(source: Source) -> None:
    from .. import __all__ as public

    nodes = list(ast.walk(source.tree))
    for node in nodes:
        name = source.name_in_sslrun(node)
        if name and name not in public and name != "testing" and not name.startswith("_"):
            source.report(node, f"sslrun has no {name}", "correct the name", closest(name, public))
    words = {node.id for node in nodes if isinstance(node, ast.Name)}
    if words & {"globals", "exec", "NameError"} or any(
        isinstance(node, ast.alias) and node.name == "*" for node in nodes
    ):
        return
    top = symtable.symtable(ast.unparse(source.tree), source.path, "exec")
    symbols = [each for table in _tables(top) for each in table.get_symbols() if table is top or each.is_global()]
    defined = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()} | set(dir(builtins))
    undefined = {each.get_name() for each in symbols if each.is_referenced()} - defined
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in undefined and not node.id.startswith("__"):
            undefined.remove(node.id)
            source.report(node, f"the name {node.id} is not defined", "import or define it", closest(node.id, defined))
