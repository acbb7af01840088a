"""A mock host, to unit-test a hook without a model or data.

Options, metrics, knobs, selections and their maths go through the trainer's own code. Every other requirement is
written to a transcript, and gives a set answer.

    host = MockHost(Spike, options={"limit": 5})
    host.fire("on_backward", loss=9)
    assert host.calls() == ['checkpoint_model("spike")']
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_double, c_int64, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any

from ._abi.structs import OK, RunStruct, Value
from ._abi.table import HookTable, instances
from ._abi.tensors import own_loans, raw_bytes
from ._abi.values import from_value, to_values
from ._classes import cells_of
from ._native_tree import ROOT
from ._reader.manifest import as_text
from ._reader.reading import read_hook
from .errors import Error
from .hook import Hook
from .host import types_in
from .run import FIELDS

if TYPE_CHECKING:
    from torch import Tensor

_library = ctypes.CDLL(str(ROOT / "lib/libsslrun_testing.so"))
_RESULTS = {"new": c_void_p, "error": c_char_p, "calls": c_char_p, "metric": c_double, "factor": c_double}
for _name, _result in {**_RESULTS, "run": POINTER(RunStruct), "floats": POINTER(ctypes.c_float)}.items():
    getattr(_library, f"sslrun_test_{_name}").restype = _result


class HookFailed(Error):
    """The hook, or the test's use of it, has failed."""


def _free(test: c_void_p, _alive: list[object]) -> None:
    _library.sslrun_test_free(test)


class MockHost:
    """The run stands at step 1 of 100, in epoch 1 of 10. A mistake in the class raises Refused, as in a real run."""

    def __init__(
        self,
        hook_class: type[Hook],
        *,
        options: Mapping[str, object] | None = None,
        tensors: Mapping[str, Tensor] | None = None,
        answers: Mapping[str, object] | None = None,
    ) -> None:
        """`answers` are those of required methods, such as "host.save". The others give 0 or nothing."""
        manifest = read_hook(cells_of(hook_class).encode(), "<class>", hook_class.__name__)["manifest"]
        self._table = HookTable(hook_class, manifest)
        self._signatures = {each.name: each.type for each in self._table.entries}
        self._alive: list[object] = [self._table]
        self._shapes: dict[str, list[int]] = {}
        self._test = c_void_p(_library.sslrun_test_new(ctypes.byref(self._table.struct)))
        weakref.finalize(self, _free, self._test, self._alive)
        for name, value in (options or {}).items():
            self._check("option", name.encode(), as_text(value).encode())
        for name, tensor in (tensors or {}).items():
            self.set_tensor(name, tensor)
        for name, answer in (answers or {}).items():
            self._check("answer", name.encode(), to_values([self._types(name)[1]], [answer], self._alive))

    def _check(self, function: str, *arguments: object) -> None:
        if getattr(_library, f"sslrun_test_{function}")(self._test, *arguments) != OK:
            raise HookFailed(_library.sslrun_test_error(self._test).decode())

    def _types(self, method: str) -> tuple[list[str], str]:
        if "(" not in self._signatures.get(method, ""):
            raise HookFailed(f"the hook neither provides nor requires {method}")
        return types_in(self._signatures[method])

    def set_tensor(self, name: str, tensor: Tensor) -> None:
        """The values are copied. A tensor must be known before the first event."""
        self._shapes[name] = shape = list(tensor.shape)
        function, values = ("set_floats", tensor.float()) if tensor.is_floating_point() else ("set_ints", tensor.long())
        self._check(function, name.encode(), raw_bytes(values), (c_int64 * len(shape))(*shape), c_size_t(len(shape)))

    def set_metric(self, name: str, value: float) -> None:
        self._check("set_metric", name.encode(), c_double(value))

    def fire(self, event: str, **run: object) -> None:
        """The keywords change the run first, and hold from then on."""
        for name, value in run.items():
            if name not in FIELDS:
                raise TypeError(f"a run has no {name}, expected one of: {', '.join(FIELDS)}")
            self._alive.append(field := value if isinstance(value, int | float) else str(value).encode())
            setattr(_library.sslrun_test_run(self._test).contents, name, field)
        self._check("fire", event.encode())

    def call(self, method: str, *arguments: object) -> Any:  # noqa: ANN401
        """One that the hook provides."""
        result = Value()
        values = to_values(self._types(method)[0], arguments, self._alive)
        self._check("call", method.encode(), values, c_size_t(len(arguments)), ctypes.byref(result))
        with own_loans():
            return from_value(result)

    def restart(self) -> None:
        """As a resume does: saves the state, makes the hook anew, and restores it."""
        self._check("restart")

    @property
    def hook(self) -> Any:  # noqa: ANN401
        """The instance, which the first event makes."""
        run = ctypes.addressof(_library.sslrun_test_run(self._test).contents)
        return next(each.hook for each in instances.values() if ctypes.addressof(each.run._struct) == run)

    def calls(self) -> list[str]:
        """Those made since this was last asked, as in: host.stop("no progress")"""
        return str(_library.sslrun_test_calls(self._test).decode()).splitlines()

    def metric(self, name: str) -> float:
        return float(_library.sslrun_test_metric(self._test, name.encode()))

    def factor(self, knob: str) -> float:
        return float(_library.sslrun_test_factor(self._test, knob.encode()))

    def tensor(self, name: str) -> Tensor:
        """Of floats. After host.add_loss, "added.loss" is the sum of the terms, and "added.NAME" their gradient."""
        import torch

        count = c_size_t()
        values = _library.sslrun_test_floats(self._test, name.encode(), ctypes.byref(count))
        if not values:
            raise KeyError(name)
        return torch.tensor(values[: count.value]).view(self._shapes.get(name.removeprefix("added."), [-1]))
