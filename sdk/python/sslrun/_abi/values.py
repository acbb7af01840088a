"""Python's objects to sslrun_value and back, and calls through a handle."""

import ctypes
import operator
import os
import sys
from collections.abc import Sequence
from typing import Any

from ..errors import HostError
from . import tensors
from .structs import OK, TYPES, HandleStruct, Value


class Handle:
    """Something that was linked at start-up. Its address is 0 once the host has freed it."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.invoke = HandleStruct.from_address(address).invoke

    def raw(self, types: Sequence[str] = (), arguments: Sequence[object] = ()) -> Value:
        if not self.address:
            raise HostError("the run has ended")
        alive: list[object] = []
        result = Value()
        if self.invoke(self.address, to_values(types, arguments, alive), len(types), result) != OK:
            raise HostError(from_value(result))
        return result

    def __call__(self, types: Sequence[str] = (), arguments: Sequence[object] = ()) -> Any:  # noqa: ANN401
        return from_value(self.raw(types, arguments))


def items_of(value: Value) -> list[Value]:
    return list((Value * value.span.count).from_address(value.span.data)) if value.span.count else []


def from_value(value: Value) -> Any:  # noqa: ANN401
    match TYPES[value.type]:
        case "none":
            return None
        case "bool":
            return value.boolean
        case "i64":
            return value.i64
        case "f64":
            return value.f64
        case "str":
            return value.str.decode(errors="surrogateescape")
        case "bytes":
            return bytes((ctypes.c_char * value.span.count).from_address(value.span.data)) if value.span.count else b""
        case "list":
            return [from_value(item) for item in items_of(value)]
        case "handle":
            return Handle(value.address) if value.address else None
        case _:
            return tensors.borrow(value.address)


def _type_of(item: object) -> str:
    for kind, name in ((bool, "bool"), (int, "i64"), (float, "f64"), (bytes, "bytes"), (list | tuple, "list")):
        if isinstance(item, kind):
            return name
    return "tensor" if "torch" in sys.modules and isinstance(item, sys.modules["torch"].Tensor) else "str"


def to_values(types: Sequence[str], items: Sequence[Any], alive: list[object]) -> "ctypes.Array[Value]":
    """What the values point to goes into `alive`, which must outlast them."""
    values = (Value * len(types))()
    for value, kind, item in zip(values, types, items, strict=True):
        value.type = TYPES.index(kind)
        _fill(value, kind, item, alive)
    alive.append(values)
    return values


def _fill(value: Value, kind: str, item: Any, alive: list[object]) -> None:  # noqa: ANN401
    if kind == "bool":
        value.boolean = bool(item)
    elif kind == "i64":
        value.i64 = number = operator.index(item)
        if value.i64 != number:
            raise OverflowError(f"found {number}, expected a whole number of 64 bits")
    elif kind == "f64":
        if isinstance(item, str | bytes):
            raise TypeError(f"found {item!r}, expected a number")
        value.f64 = float(item.detach() if hasattr(item, "detach") else item)
    elif kind == "str":
        if not isinstance(item, str | os.PathLike):
            raise TypeError(f"found a {type(item).__name__}, expected a str")
        value.str = os.fspath(item).replace("\0", "\\0").encode(errors="surrogateescape")
    elif kind == "bytes":
        alive.append(data := item if isinstance(item, bytes) else bytes(memoryview(item)))
        value.span.data, value.span.count = ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p), len(data)
    elif kind == "list":
        if isinstance(item, str | bytes):
            raise TypeError(f"found {item!r}, expected a list")
        items = list(item)
        value.span.data = ctypes.addressof(to_values([_type_of(each) for each in items], items, alive))
        value.span.count = len(items)
    elif kind == "handle":
        if not isinstance(handle := getattr(item, "_handle", None), Handle):
            raise TypeError(f"found a {type(item).__name__}, expected an option that selects tensors or modules")
        value.address = handle.address
    elif kind != "none":
        value.address = tensors.address_of(item)
