"""A hook's class as the lines of a manifest. docs/internals/manifest.md has the format."""

import ast
import inspect
import math
import re
from collections.abc import Iterator

from ..hook import EVENTS, Hook, option
from ..host import SIGNATURES
from .hook_class import Function, HookClass
from .source import Source, closest

PLAIN = {"bool": "bool", "int": "i64", "float": "f64", "str": "str"}
SELECTIONS = {
    "Tensors": "tensors",
    "MutableTensors": "mutable_tensors",
    "Copies": "copies",
    "Parameter": "parameter",
    "Modules": "modules",
}
OPTION_TYPES = {
    **PLAIN,
    "Path": "path",
    "list[int]": "i64_list",
    "list[float]": "f64_list",
    "list[str]": "str_list",
    "list[Path]": "path_list",
    "Secret": "secret",
    "Reads": "reads",
    "Writes": "writes",
    "WritesEach": "writes_each",
    "Knob": "knob",
    **SELECTIONS,
}
METHOD_TYPES = {
    **PLAIN,
    "bytes": "bytes",
    "list": "list",
    "Tensor": "tensor",
    "MutableTensor": "mutable_tensor",
    "Handle": "handle",
}


def type_name(source: Source, annotation: ast.expr | None) -> str:
    """Without quotes, and without the modules that its parts come from."""
    if annotation is None:
        return "no annotation"
    return source.name_in_sslrun(annotation) or re.sub(r"\w+\.|['\"]", "", ast.unparse(annotation)).replace(
        "List", "list"
    )


def as_text(value: object) -> str:
    """As a user would write it in a config."""
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value).replace("\0", "")


def _option_lines(source: Source, name: str, member: ast.Assign | ast.AnnAssign) -> Iterator[str]:
    annotation = getattr(member, "annotation", None)
    written, choices = type_name(source, annotation), {}
    if written.startswith("Literal[") and isinstance(annotation, ast.Subscript):
        written, choices = "str", {"choices": source.literal(annotation.slice, f"a choice of {name}")}
    if written not in OPTION_TYPES:
        text = f"the option {name} has {written}, expected a type among: {', '.join(OPTION_TYPES)}"
        if "None" in written or "Optional" in written:
            source.report(member, text, 'an option always has a value, so let one such as 0 or "" stand for none')
        else:
            source.report(
                member, text, f"write it as in {name}: TYPE = sslrun.option(...)", closest(written, OPTION_TYPES)
            )
        return
    call = member.value
    assert isinstance(call, ast.Call)
    try:
        given = inspect.signature(option).bind(*call.args, **{each.arg or "**": each.value for each in call.keywords})
    except TypeError as error:
        source.report(
            call,
            f"sslrun.option is called wrongly: {error}",
            "give a default, a help text, and any of min, max, choices, rare and each",
        )
        return
    yield from (f"option={name}", f".type={OPTION_TYPES[written]}")
    values = {key: source.literal(node, f"the {key} of {name}") for key, node in given.arguments.items()}
    values = {
        key: value
        for key, value in {**choices, **values}.items()
        if key == "default" or value not in (-math.inf, math.inf)
    }
    if values.get("default") in (-math.inf, math.inf):
        source.report(
            call, f"the default of {name} is infinite, expected a finite number", "give a large one, such as 1e30"
        )
    items = [item for key in ("default", "choices") if isinstance(values.get(key), list) for item in values[key]]
    if any("," in str(item) for item in items):
        source.report(
            call,
            f"an item in a list of {name} has a comma, which parts the items of a default",
            "give that list in the config",
        )
    if values.get("default", ...) is ...:
        values = {**values, "default": None, "required": True}
    elif values["default"] is None and not source.problems:
        source.report(
            call,
            f"the default of {name} is None, expected a {written}",
            'give a value such as 0 or "", or no default, so that the config must set it',
        )
    yield from (f".{key}={as_text(value)}" for key, value in values.items() if value is not None)


def _signature(source: Source, method: Function) -> str:
    def abi_type(node: ast.AST, annotation: ast.expr | None, what: str) -> str:
        written = type_name(source, annotation).partition("[")[0]
        if written in SELECTIONS or (written == "None" and node is method):
            return "none" if written == "None" else "handle"
        if written not in METHOD_TYPES:
            text = f"{what} of {method.name} has {written}, expected a type among: {', '.join(METHOD_TYPES)}"
            source.report(
                node, text.replace("Handle", "Tensors"), "annotate it, since other hooks are linked by its signature"
            )
        return METHOD_TYPES.get(written, "none")

    given = method.args
    if given.vararg or given.kwarg or given.kwonlyargs:
        source.report(
            method,
            f"the hook method {method.name} has * or ** in its arguments, expected plain ones",
            "list each of them",
        )
    arguments = [
        abi_type(each, each.annotation, f"the argument {each.arg}") for each in (given.posonlyargs + given.args)[1:]
    ]
    return f"{method.name}({', '.join(arguments)}) -> {abi_type(method, method.returns, 'the result')}"


def _services(hook: HookClass) -> list[str]:
    """Those that are named anywhere in the file but in other hooks."""
    others = [
        node for node in hook.classes.values() if node not in hook.lineage and HookClass(hook.source, node).is_hook
    ]
    nodes = [node for statement in hook.source.tree.body if statement not in others for node in ast.walk(statement)]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    owners = {node.value for node in attributes}
    # Once it is given another name, any attribute may be a service.
    is_passed_on = any(ast.unparse(node) == "self.host" and node not in owners for node in attributes)
    named = {
        node.attr
        for node in attributes
        if is_passed_on or getattr(node.value, "attr", getattr(node.value, "id", "")) == "host"
    }
    return [name for name in SIGNATURES if name in named]


def manifest_of(hook: HookClass) -> str:
    source = hook.source
    known = inspect.signature(Hook.__init_subclass__).parameters
    keywords = {name: each.default for name, each in known.items()}
    for name, node in hook.keywords.items():
        if name in known:
            keywords[name] = source.literal(node, name)
        elif name != "metaclass":
            source.report(
                node, f"a hook has no keyword {name}", f"use one of: {', '.join(known)}", closest(name, known)
            )
    about = (ast.get_docstring(hook.node) or "").partition("\n\n")[0]
    lines = [
        "abi=1",
        f"name={as_text(hook.name)}",
        f"version={as_text(keywords['version'])}",
        f"about={' '.join(as_text(about).split())}",
    ]
    for name, key in (("before", "before"), ("after", "after"), ("outputs", "output")):
        values = keywords[name] if isinstance(keywords[name], list | tuple) else [keywords[name]]
        lines += [f"{key}={as_text(value)}" for value in values]
    lines += [f"{key}={as_text(keywords[key])}" for key in ("external", "ranks", "devices") if keywords[key]]

    has_state = "state_dict" in hook.members
    for name, member in hook.members.items():
        kind = hook.declaration(member)
        has_state |= kind == "saved"
        if not isinstance(member, Function):
            lines += _option_lines(source, name, member) if kind == "option" else []
        elif kind in ("provides", "requires", "optional"):
            lines.append(f"{kind}={_signature(source, member)}")
        elif name in EVENTS:
            lines.append(f"on={name}")
    lines += [f"requires=host.{name}{SIGNATURES[name]}" for name in _services(hook)]
    if has_state:
        lines += [
            f"state={keywords['state_version']}",
            f".oldest={keywords['oldest_state'] or keywords['state_version']}",
        ]
    return "".join(line + "\0" for line in lines)
