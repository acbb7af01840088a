"""The host's requests that run none of a user's code."""

import ast
import sys
from pathlib import Path
from typing import Any

from .._abi.failures import shown
from ..errors import Problem, Refused
from .hook_class import find_hook
from .manifest import manifest_of
from .mistakes import Checker
from .names import check_names, imports_in, install_advice, is_installed, lacking_imports
from .source import Source, closest

NEEDS_TORCH = ("tensors", "mutable_tensors", "copies", "parameter")


def read_hook(data: bytes, path: str, wanted: str) -> dict[str, Any]:
    source = Source(path, data)
    hook = find_hook(source, wanted)
    manifest = manifest_of(hook)
    Checker(hook).check()
    check_names(source)
    lacking = lacking_imports(source)
    source.refuse_if_any()
    if any(f"\0.type={kind}\0" in manifest for kind in NEEDS_TORCH) and not lacking and not is_installed("torch"):
        lacking.append(
            source.problem(hook.node, "the hook selects tensors, and torch is not installed", install_advice("torch"))
        )
    libraries = {package for _, package in imports_in(source.tree)} - sys.stdlib_module_names - {"sslrun"}
    return {
        "class": hook.node.name,
        "manifest": manifest,
        "lacking": [problem._asdict() for problem in lacking],
        "libraries": sorted(libraries),
    }


def keywords_in(args: list[str], subject: str) -> dict[str, object]:
    """As timm's --model-kwargs reads them: a value that is no literal of Python is text."""
    keywords = {}
    for each in args:
        name, equals, text = (part.strip() for part in each.partition("="))
        if not equals or not name.isidentifier():
            text = f"{subject.rpartition('.')[0]}.args has '{each}', expected name=value"
            raise Refused([Problem(text, "write it as in args: [drop_path_rate=0.1, 'depths=(1, 1)']")])
        try:
            keywords[name] = ast.literal_eval({"true": "True", "false": "False", "null": "None"}.get(text, text))
        except (ValueError, SyntaxError):
            keywords[name] = text
    return keywords


def check_part(subject: str, target: str, args: list[str]) -> None:
    """Of a model or a view. An empty target stands for a model of timm."""
    keywords_in(args, subject)
    for package in ["torch"] if target else ["torch", "timm"]:
        if not is_installed(package):
            raise Refused([Problem(f"{subject} needs {package}, which is not installed", install_advice(package))])
    if not target:
        return
    file, _, name = target.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise Refused(
            [Problem(f"{subject} is {shown(target)}, expected FILE.py:NAME", "write it as in models.py:build")]
        )
    try:
        source = Source(file, Path(file).read_bytes())
    except OSError as error:
        raise Refused(
            [Problem(f"{subject}: cannot open {shown(file)}: {error.strerror}", "correct the path")]
        ) from None
    check_names(source)
    source.problems += lacking_imports(source)
    known = {
        str(getattr(node, "asname", None) or getattr(node, "name", None) or getattr(node, "id", ""))
        for node in ast.walk(source.tree)
    }
    if not known & {name, "*"}:
        source.problems.append(
            Problem(f"{subject}: {shown(file)} has no {name}", "correct the name", closest(name, known))
        )
    source.refuse_if_any()
