"""Finds a hook's class in a file, and its members."""

import ast
import re

from .._abi.failures import shown
from ..errors import Problem, Refused
from .source import Source, closest, targets_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
Member = Function | ast.Assign | ast.AnnAssign


class HookClass:
    def __init__(self, source: Source, node: ast.ClassDef) -> None:
        self.source = source
        self.node = node
        self.classes = {each.name: each for each in source.tree.body if isinstance(each, ast.ClassDef)}
        self.lineage: list[ast.ClassDef] = []  # the class and its bases in this file, each after its own bases
        self.is_hook = False
        self.has_foreign_base = False
        self._add(node)
        self.keywords = {each.arg or "**": each.value for ancestor in self.lineage for each in ancestor.keywords}
        self.members: dict[str, Member] = {}
        for statement in (each for ancestor in self.lineage for each in ancestor.body):
            if isinstance(statement, Function):
                self.members[statement.name] = statement
            elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
                self.members.update(dict.fromkeys(targets_of(statement), statement))

    def _add(self, node: ast.ClassDef, below: tuple[ast.ClassDef, ...] = ()) -> None:
        for base in reversed(node.bases):
            known = self.classes.get(ast.unparse(base))
            if self.source.name_in_sslrun(base) == "Hook":
                self.is_hook = True
            elif known is None or known is node or known in below:
                self.has_foreign_base |= ast.unparse(base) not in ("object", "ABC", "abc.ABC")
            elif known not in self.lineage:
                self._add(known, (*below, node))
        self.lineage.append(node)

    @property
    def name(self) -> str:
        """The hook's, which is never inherited."""
        given = next((each.value for each in self.node.keywords if each.arg == "name"), None)
        if given is not None:
            return str(self.source.literal(given, "name"))
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self.node.name).lower()

    def declaration(self, member: Member) -> str:
        """`option`, `saved`, `provides`, `requires`, `optional`, or empty."""
        if isinstance(member, Function):
            return next(filter(None, map(self.source.name_in_sslrun, member.decorator_list)), "")
        name = self.source.name_in_sslrun(member.value.func) if isinstance(member.value, ast.Call) else ""
        return name if name in ("option", "saved") else ""


def find_hook(source: Source, wanted: str) -> HookClass:
    """By the name of its class or its own; or, without either, the only one that is no other's base."""
    classes = [HookClass(source, each) for each in source.tree.body if isinstance(each, ast.ClassDef)]
    hooks = [each for each in classes if each.is_hook]
    bases = {ancestor for each in hooks for ancestor in each.lineage[:-1]}
    found = [each for each in hooks if (wanted in (each.node.name, each.name) if wanted else each.node not in bases)]
    if len(found) == 1:
        return found[0]
    file, names = shown(source.path), [each.node.name for each in hooks]
    if not hooks:
        raise Refused(
            [
                Problem(
                    f"{file} has no hook, expected a class with the base sslrun.Hook",
                    "write it as in: class Mine(sslrun.Hook):",
                )
            ]
        )
    if wanted:
        raise Refused(
            [Problem(f"{file} has no hook {wanted}", f"name one of: {', '.join(names)}", closest(wanted, names))]
        )
    names = [each.node.name for each in found]
    raise Refused(
        [Problem(f"{file} has the hooks {', '.join(names)}, expected one", f"name the class, as in {file}:{names[0]}")]
    )
