"""A user's file as a syntax tree, with the problems that have been found in it."""

import ast
import difflib
import math
import operator
from collections.abc import Callable, Iterable
from importlib.util import decode_source
from typing import Any

from .._abi.failures import shown
from ..errors import Problem, Refused

CELLS = "__sslrun_cells__"  # sslrun/_classes.py writes it
ARITHMETIC: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def closest(name: str, known: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"closest: {each}" for each in difflib.get_close_matches(name, list(known), 1))


class Source:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.problems: list[Problem] = []
        self.files: dict[ast.AST, str] = {}  # of the nodes that come from another file
        try:
            self.tree = ast.parse(decode_source(data), path)
            compile(self.tree, path, "exec", dont_inherit=True)  # which finds `return` outside a function
        except SyntaxError as error:
            text = f"{shown(path)}:{error.lineno or 1}: {error.msg}"
            raise Refused([Problem(text, "correct that line", (error.text.strip(),) if error.text else ())]) from None
        except (ValueError, RecursionError, MemoryError) as error:
            fix = "save it as UTF-8, or name its encoding in its first line"
            raise Refused([Problem(f"{shown(path)} cannot be read as Python: {error}", fix)]) from None
        self.constants = self._assignments()
        if CELLS in self.constants:
            self._take_cells(ast.literal_eval(self.constants[CELLS]))
            self.constants = self._assignments()
        self.aliases = self._aliases()

    def _take_cells(self, cells: list[tuple[str, int, str]]) -> None:
        self.tree = ast.Module([], [])
        for file, first_line, text in cells:
            part = ast.parse(text)
            if first_line:  # it follows a line of its own, under which it may be indented
                first, *rest = ast.increment_lineno(part, first_line - 2).body
                part = ast.Module(first.body if isinstance(first, ast.If) else rest, [])
            self.files.update(dict.fromkeys(ast.walk(part), file))
            self.tree.body += part.body

    def _assignments(self) -> dict[str, ast.expr]:
        found = {}
        for statement in self.tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
                found.update(dict.fromkeys(targets_of(statement), statement.value))
        return found

    def _aliases(self) -> dict[str, str]:
        """From a name here to that in sslrun, which is empty for the package itself."""
        from .. import __all__ as public

        found = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                found.update({each.asname or each.name: "" for each in node.names if each.name == "sslrun"})
            elif isinstance(node, ast.ImportFrom) and node.module == "sslrun":
                for each in node.names:
                    found.update(
                        {name: name for name in public} if each.name == "*" else {each.asname or each.name: each.name}
                    )
        return found

    def name_in_sslrun(self, node: ast.AST) -> str:
        """Empty for an expression that names nothing of the package."""
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.value, ast.Name)
            and self.aliases.get(node.value.id) == ""
        ):
            return node.attr
        return self.aliases.get(node.id, "") if isinstance(node, ast.Name) else ""

    def literal(self, node: ast.expr, what: str) -> Any:  # noqa: ANN401
        """None, with a problem, if it is neither a literal nor a constant of the file."""
        try:
            return self._value_of(node)
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            self.report(
                node,
                f"{what} is {ast.unparse(node)}, expected a literal",
                "write the value itself, since ssl-run reads it without running the file",
            )
            return None

    def _value_of(self, node: ast.expr) -> Any:  # noqa: ANN401
        if isinstance(node, ast.Name) and node.id in self.constants:
            return self._value_of(self.constants[node.id])
        if isinstance(node, ast.List | ast.Tuple):
            return [self._value_of(item) for item in node.elts]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -self._value_of(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in ARITHMETIC:
            left, right = self._value_of(node.left), self._value_of(node.right)
            # In floats first, which refuses text, and overflows where a power would never end.
            ARITHMETIC[type(node.op)](left + 0.0, right + 0.0)
            return ARITHMETIC[type(node.op)](left, right)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Path") and len(node.args) == 1:
            return self._value_of(node.args[0])
        if ast.unparse(node) in ("float('inf')", "math.inf"):
            return math.inf
        return ast.literal_eval(node)

    def problem(self, node: ast.AST, text: str, fix: str, notes: tuple[str, ...] = ()) -> Problem:
        return Problem(f"{shown(self.files.get(node, self.path))}:{getattr(node, 'lineno', 1)}: {text}", fix, notes)

    def report(self, node: ast.AST, text: str, fix: str, notes: tuple[str, ...] = ()) -> None:
        self.problems.append(self.problem(node, text, fix, notes))

    def refuse_if_any(self) -> None:
        if self.problems:
            raise Refused(dict.fromkeys(self.problems))


def targets_of(statement: ast.Assign | ast.AnnAssign) -> list[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [target.id for target in targets if isinstance(target, ast.Name)]
