"""The function table of a hook's class, as a library would export it."""

import copy
import ctypes
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import handles
from ..errors import Error
from ..hook import EVENTS, Hook, Option, Saved
from ..host import Host, types_in
from ..run import Run
from . import state, tensors
from .failures import describe
from .structs import OK, Call, Export, HookFunction, Span, Table
from .values import Handle, from_value, to_values

OPTION_CLASSES: dict[str, Callable[[Any], object]] = {
    "path": Path,
    "path_list": lambda paths: [Path(path) for path in paths],
    "secret": handles.Secret,
    "reads": handles.Reads,
    "writes": handles.Writes,
    "writes_each": handles.WritesEach,
    "knob": handles.Knob,
    "tensors": handles.Tensors,
    "mutable_tensors": handles.MutableTensors,
    "copies": handles.Copies,
    "parameter": handles.Parameter,
    "modules": handles.Modules,
}
CUSTOM_STATE = "state_dict()"  # no attribute can have this name


class Entry(NamedTuple):
    key: str
    name: str
    type: str  # an option's, or a method's signature


class Instance(NamedTuple):
    hook: Any
    run: Run
    handles: list[Handle]


# By the memory that the host gives each.
instances: dict[int, Instance] = {}


def entries_in(manifest: str) -> Iterator[Entry]:
    lines = [line.partition("=") for line in manifest.split("\0")]
    for (key, _, value), (_, _, following) in zip(lines, lines[1:], strict=False):
        if key in ("on", "option", "provides", "requires", "optional"):
            yield Entry(key, value.partition("(")[0], following if key == "option" else value)


def _fail(call: int, error: BaseException) -> int:
    return int(Call.from_address(call).fail(call, describe(error).encode(errors="replace")))


def _grad_mode() -> Callable[[], bool]:
    """The engine shares this switch, so a hook may not leave it off."""
    return getattr(sys.modules.get("torch"), "is_grad_enabled", lambda: True)


def _function(body: Callable[[int, Call], object], result: str = "none", with_gradients: bool = False) -> Any:  # noqa: ANN401
    is_grad_enabled = _grad_mode()

    def function(memory: int, address: int) -> int:
        call = Call.from_address(address)
        had_gradients = is_grad_enabled()
        try:
            with tensors.own_loans(with_gradients):
                answer = body(memory, call)
                alive: list[object] = []
                return OK if result == "none" else int(call.reply(address, to_values([result], [answer], alive)))
        except BaseException as error:
            return _fail(address, error)
        finally:
            if is_grad_enabled() != had_gradients:
                sys.modules["torch"].set_grad_enabled(had_gradients)

    return HookFunction(function)


def _handler(method: Callable[[Any, Run], object]) -> Any:  # noqa: ANN401
    """As `_function`, with the least that a call at every step can cost."""
    loans, is_grad_enabled = tensors.loans, _grad_mode()

    def function(memory: int, call: int) -> int:
        try:
            hook, run, _ = instances[memory]
            method(hook, run)
            if loans:
                tensors.settle()
        except BaseException as error:
            loans.clear()
            return _fail(call, error)
        finally:
            if not is_grad_enabled():
                sys.modules["torch"].set_grad_enabled(True)
        return OK

    return HookFunction(function)


def _arguments(call: Call) -> list[Any]:
    return [from_value(value) for value in call.args[: call.count]]


def _required(stub: Callable[..., object], handle: Handle, signature: str) -> Callable[..., Any]:
    types, parameters = types_in(signature)[0], inspect.signature(stub)

    def method(*arguments: object, **keywords: object) -> Any:  # noqa: ANN401
        bound = parameters.bind(None, *arguments, **keywords)
        bound.apply_defaults()
        return handle(types, list(bound.arguments.values())[1:])

    return method


class HookTable:
    """It must outlive all that the host makes of it."""

    def __init__(self, hook_class: type[Hook], manifest: str) -> None:
        self.hook_class = hook_class
        self.entries = list(entries_in(manifest))
        members = dict(inspect.getmembers(hook_class))
        self.saved = {name: each.initial for name, each in members.items() if isinstance(each, Saved)}
        self._check_against(members, "\0state=" in manifest)
        self.text = ctypes.create_string_buffer(manifest.encode())
        exports = [
            Export(each.name.encode(), self._export(each)) for each in self.entries if each.key in ("on", "provides")
        ]
        self.struct = Table(
            size=ctypes.sizeof(Table),
            abi=1,
            manifest=Span(ctypes.addressof(self.text), len(self.text) - 1),
            create=_function(self._create),
            destroy=_function(self._destroy),
            exports=(Export * len(exports))(*exports),
            export_count=len(exports),
            save_state=_function(self._save_state, "bytes"),
            load_state=_function(self._load_state),
        )

    def _check_against(self, members: dict[str, Any], has_state: bool) -> None:
        found = {
            name
            for name, each in members.items()
            if name in EVENTS or isinstance(each, Option) or getattr(each, "is_hook_method", False) is True
        }
        if not has_state:
            found |= self.saved.keys() | (members.keys() & {"state_dict"})
        if unseen := found - {entry.name for entry in self.entries}:
            raise Error(
                f"the class has {', '.join(sorted(unseen))}, which its source does not show; handlers, options, saved "
                "state and hook methods must stand in the body of the class, or of a base class in the same file"
            )

    def _export(self, entry: Entry) -> Any:  # noqa: ANN401
        method = getattr(self.hook_class, entry.name)
        if entry.key == "provides":
            return _function(
                lambda memory, call: method(instances[memory].hook, *_arguments(call)), types_in(entry.type)[1]
            )
        if entry.name == "on_loss" and any(each.name == "host.add_loss" for each in self.entries):
            return _function(
                lambda memory, _: method(instances[memory].hook, instances[memory].run), with_gradients=True
            )
        return _handler(method)

    def _create(self, memory: int, call: Call) -> None:
        hook = object.__new__(self.hook_class)
        imports = [entry for entry in self.entries if entry.key not in ("on", "provides")]
        values = _arguments(call)
        services = {}
        for (key, name, kind), value in zip(imports, values, strict=True):
            if key == "option":
                setattr(hook, name, OPTION_CLASSES[kind](value) if kind in OPTION_CLASSES else value)
            elif name.startswith("host."):
                services[name.removeprefix("host.")] = value
            else:
                setattr(hook, name, value and _required(getattr(self.hook_class, name), value, kind))
        hook.host = Host(services)
        vars(hook).update(copy.deepcopy(self.saved))
        instances[memory] = Instance(
            hook, Run(call.run.contents), [each for each in values if isinstance(each, Handle)]
        )
        try:
            type(hook).__init__(hook)
        except BaseException:
            self._destroy(memory, call)
            raise

    @staticmethod
    def _destroy(memory: int, _: Call) -> None:
        instance = instances.pop(memory)
        instance.run._detach()
        for handle in instance.handles:
            handle.address = 0

    def _save_state(self, memory: int, _: Call) -> bytes:
        hook = instances[memory].hook
        values = {name: getattr(hook, name) for name in self.saved}
        if hasattr(hook, "state_dict"):
            values[CUSTOM_STATE] = hook.state_dict()
        return state.dumps(values)

    def _load_state(self, memory: int, call: Call) -> None:
        hook = instances[memory].hook
        version, data = _arguments(call)
        values = state.loads(data)
        vars(hook).update({name: values[name] for name in self.saved if name in values})
        if CUSTOM_STATE in values and hasattr(hook, "load_state_dict"):
            takes_version = "version" in inspect.signature(hook.load_state_dict).parameters
            hook.load_state_dict(values[CUSTOM_STATE], **({"version": version} if takes_version else {}))
