"""Mistakes in a hook's class that would otherwise show only when their line runs."""

import ast
import inspect
from collections.abc import Iterator
from inspect import Parameter, Signature

from .. import handles
from ..hook import EVENTS, Hook
from ..host import SIGNATURES, Host
from ..run import FIELDS
from .hook_class import Function, HookClass
from .manifest import type_name
from .source import closest

IN_LIGHTNING = {
    "on_fit_start": "on_start",
    "on_train_start": "on_start",
    "on_train_epoch_start": "on_epoch_start",
    "on_train_batch_start": "on_batch",
    "on_before_backward": "on_loss",
    "on_after_backward": "on_backward",
    "on_before_optimizer_step": "on_backward",
    "on_train_batch_end": "on_step",
    "on_validation_end": "on_eval",
    "on_validation_epoch_end": "on_eval",
    "on_train_epoch_end": "on_epoch_end",
    "on_exception": "on_error",
    "on_train_end": "on_end",
    "on_fit_end": "on_end",
}
CALLED_WITH = {
    **dict.fromkeys(EVENTS, "self, run"),
    "__init__": "self",
    "state_dict": "self",
    "load_state_dict": "self, state",
}
DYNAMIC = {"__getattr__", "__getattribute__"}


def _signature(function: Function) -> Signature:
    given = function.args
    plain = [(each, Parameter.POSITIONAL_OR_KEYWORD) for each in given.posonlyargs + given.args]
    defaults = [None] * (len(plain) - len(given.defaults)) + given.defaults
    parts = [
        *zip(plain, defaults, strict=True),
        ((given.vararg, Parameter.VAR_POSITIONAL), None),
        *zip([(each, Parameter.KEYWORD_ONLY) for each in given.kwonlyargs], given.kw_defaults, strict=True),
        ((given.kwarg, Parameter.VAR_KEYWORD), None),
    ]
    return Signature(
        [Parameter(each.arg, kind, default=default or Parameter.empty) for (each, kind), default in parts if each]
    )


def _misfit(signature: Signature, count: int, keywords: list[str]) -> str:
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return ""


def _within(function: Function, name: str) -> list[ast.AST]:
    """The nodes in which an argument's name surely means that argument."""

    def walk(node: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, Function | ast.Lambda) or name not in [each.arg for each in child.args.args]:
                yield child
                yield from walk(child)

    nodes = list(walk(function))
    is_rebound = any(
        isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Store) for each in nodes
    )
    return [] if is_rebound else nodes


def _sets_any_attribute(node: ast.AST) -> bool:
    """Whether it may give a hook an attribute whose name the source does not show."""
    if isinstance(node, ast.Attribute):
        return ast.unparse(node) == "self.__dict__" or node.attr == "__setattr__"
    return isinstance(node, ast.Call) and (ast.unparse(node.func) == "setattr" or ast.unparse(node) == "vars(self)")


def _is_attribute_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == name


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, Function | ast.Lambda):
            yield child
            yield from _own_nodes(child)


class Checker:
    def __init__(self, hook: HookClass) -> None:
        self.hook = hook
        self.report = hook.source.report
        nodes = list(ast.walk(hook.source.tree))
        changed = {each.target for each in nodes if isinstance(each, ast.AugAssign)}  # which needs a value already
        stores = [each for each in nodes if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)]
        self.stored = {each.attr for each in stores if each not in changed}
        self.knows_all = not (
            hook.has_foreign_base or hook.members.keys() & DYNAMIC or any(map(_sets_any_attribute, nodes))
        )
        self.defined = {*hook.members, *self.stored, *dir(Hook), "host"}
        for statement in (each for ancestor in hook.lineage for each in ancestor.body):
            if isinstance(statement, ast.ClassDef):
                self.defined.add(statement.name)
            elif not isinstance(statement, Function | ast.AnnAssign):
                self.defined |= {getattr(each, "id", getattr(each, "name", "")) for each in ast.walk(statement)}
        for call in nodes:
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "hasattr":
                self.defined |= {str(each.value) for each in call.args if isinstance(each, ast.Constant)}

    def check(self) -> None:
        members = self.hook.members
        for ancestor in self.hook.lineage:
            self._check_class(ancestor)
        for function in ast.walk(self.hook.source.tree):
            if isinstance(function, Function):
                self._check_runs(function)
        for name, member in members.items():
            if isinstance(member, Function):
                self._check_definition(member)
            elif name in EVENTS:
                self.report(member, f"{name} is assigned, expected a method", f"write def {name}(self, run):")
            if name == "host":
                self.report(member, "the class defines host, which is where a hook has the services", "rename it")
        for one, other in (("state_dict", "load_state_dict"), ("load_state_dict", "state_dict")):
            if one in members and other not in members:
                self.report(members[one], f"the hook has {one}, and no {other}", "define both, or use sslrun.saved")

    def _check_class(self, node: ast.ClassDef) -> None:
        """Its overridden methods too, which `super()` reaches."""
        for method in node.body:
            if isinstance(method, Function):
                self._check_body(method)
        if any("dataclass" in ast.unparse(each) for each in node.decorator_list):
            self.report(
                node,
                f"the hook {node.name} is a dataclass, whose __init__ would overwrite its options",
                "remove the decorator",
            )
        others = [each for ancestor in self.hook.lineage if ancestor is not node for each in ancestor.body]
        inherited = {*dir(Hook), *(getattr(each, "name", "") for each in others)}
        for method in node.body:
            for call in _own_nodes(method) if isinstance(method, Function) and not self.hook.has_foreign_base else []:
                target = call.func if isinstance(call, ast.Call) else None
                if (
                    isinstance(target, ast.Attribute)
                    and ast.unparse(target.value) == "super()"
                    and target.attr not in inherited
                ):
                    self.report(call, f"no base class of {node.name} has {target.attr}", "remove the call")

    def _check_runs(self, function: Function) -> None:
        arguments = function.args.posonlyargs + function.args.args
        runs = [each for each in arguments if self.hook.source.name_in_sslrun(each.annotation or each) == "Run"]
        if function.name in EVENTS and any(function in ancestor.body for ancestor in self.hook.lineage):
            runs += arguments[1:2]
        for name in {each.arg for each in runs}:
            for node in _within(function, name):
                if isinstance(node, ast.Attribute) and _is_attribute_of(node, name) and node.attr not in FIELDS:
                    self.report(
                        node,
                        f"a run has no {node.attr}",
                        f"use one of: {', '.join(FIELDS)}",
                        closest(node.attr, FIELDS),
                    )

    def _check_definition(self, method: Function) -> None:
        name = method.name
        if name.startswith("on_") and name not in EVENTS:
            notes = (f"here that is {IN_LIGHTNING[name]}",) if name in IN_LIGHTNING else closest(name, EVENTS)
            self.report(
                method, f"{name} is not an event, and would never be called", f"use one of: {', '.join(EVENTS)}", notes
            )
        if name not in CALLED_WITH:
            return
        expected = CALLED_WITH[name]
        keywords = ["version"] if name == "load_state_dict" and "version" in _signature(method).parameters else []
        if _misfit(_signature(method), expected.count(",") + 1, keywords):
            fix = "declare its settings with sslrun.option" if name == "__init__" else f"write def {name}({expected}):"
            self.report(method, f"{name} takes ({ast.unparse(method.args)}), expected ({expected})", fix)
        if isinstance(method, ast.AsyncFunctionDef) or any(
            isinstance(each, ast.Yield | ast.YieldFrom) for each in _own_nodes(method)
        ):
            self.report(method, f"{name} is async or yields, so its body would never run", "make it a plain method")

    def _check_body(self, method: Function) -> None:
        arguments = [each.arg for each in method.args.posonlyargs + method.args.args]
        if not arguments or {"staticmethod", "classmethod"} & set(map(ast.unparse, method.decorator_list)):
            return
        for node in _within(method, arguments[0]):
            if isinstance(node, ast.Attribute):
                self._check_attribute(node, arguments[0])
            elif isinstance(node, ast.Call):
                self._check_call(node, arguments[0])

    def _class_of(self, node: ast.AST, own: str) -> type | None:
        """Of `self.host`, or of an option that is no plain value."""
        if not isinstance(node, ast.Attribute) or not _is_attribute_of(node, own) or node.attr in self.stored:
            return None
        member = self.hook.members.get(node.attr)
        if not isinstance(member, ast.AnnAssign) or self.hook.declaration(member) != "option":
            return Host if node.attr == "host" else None
        found = getattr(handles, type_name(self.hook.source, member.annotation), None)
        return found if isinstance(found, type) else None

    def _check_attribute(self, node: ast.Attribute, own: str) -> None:
        if _is_attribute_of(node, own) and self.knows_all and node.attr not in self.defined:
            fix = "define it; or, if another hook provides it, declare it with @sslrun.requires"
            if node.attr in SIGNATURES:
                fix = f"for the host's service, write {own}.host.{node.attr}"
            text = f"hook '{self.hook.name}' uses {own}.{node.attr}, and neither defines nor requires it"
            self.report(node, text, fix, closest(node.attr, self.defined))
        elif kind := self._class_of(node.value, own):
            known = [name for name in [*dir(kind), *inspect.get_annotations(kind)] if not name.startswith("_")]
            if node.attr not in known and not node.attr.startswith("_"):
                self.report(
                    node,
                    f"{ast.unparse(node.value)} has no {node.attr}",
                    f"use one of: {', '.join(known)}",
                    closest(node.attr, known),
                )

    def _check_call(self, call: ast.Call, own: str) -> None:
        if kind := self._class_of(call.func, own):
            known = ", ".join(name for name in dir(kind) if not name.startswith("_"))
            self.report(
                call,
                f"{ast.unparse(call.func)} is a {kind.__name__}, which cannot be called",
                f"use one of its members: {known}",
            )
        if not isinstance(call.func, ast.Attribute):
            return
        name, signature = call.func.attr, None
        member = self.hook.members.get(name)
        if (kind := self._class_of(call.func.value, own)) and inspect.isfunction(getattr(kind, name, None)):
            signature = inspect.signature(getattr(kind, name))
        elif _is_attribute_of(call.func, own) and isinstance(member, Function) and name not in self.stored:
            is_plain = all(map(self.hook.source.name_in_sslrun, member.decorator_list))
            signature = _signature(member) if is_plain else None
        keywords = [each.arg or "**" for each in call.keywords]
        if signature is None or "**" in keywords or any(isinstance(each, ast.Starred) for each in call.args):
            return
        if misfit := _misfit(signature, 1 + len(call.args), keywords):
            expected = ", ".join(list(signature.parameters)[1:])
            self.report(call, f"{ast.unparse(call.func)} is called wrongly: {misfit}", f"call it as {name}({expected})")
