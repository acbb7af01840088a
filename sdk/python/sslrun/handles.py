"""The types of options that stand for a part of the run. Each works only within a handler or a provided method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, TypeAlias

from ._abi import tensors
from ._abi.structs import TensorStruct
from ._abi.values import Handle, items_of

if TYPE_CHECKING:
    from torch import Tensor

# In a hook method's signature, a tensor that the method may change.
MutableTensor: TypeAlias = "Tensor"


class Secret:
    """Text, or `env:NAME` for a variable. It is never printed or saved."""

    text: str

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return "Secret(...)"


class _Linked:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle


class Reads(_Linked):
    """A metric that something in the run writes."""

    @property
    def value(self) -> float:
        """The newest, or NaN."""
        return float(self._handle()[0])

    @property
    def step(self) -> int:
        """The one that wrote it, or 0."""
        return int(self._handle()[1])

    @property
    def name(self) -> str:
        return str(self._handle()[2])


class Writes(_Linked):
    """A new metric, which every logger gets."""

    def log(self, value: float | Tensor) -> None:
        self._handle(["f64"], [value])


class WritesEach(_Linked):
    """A metric for each module, tensor or item of the option that `each` names."""

    def log(self, member: str, value: float | Tensor) -> None:
        self._handle(["str", "f64"], [member, value])


class Knob(_Linked):
    """A hyperparameter. Its value is the configured one times the factors of all hooks."""

    def set_factor(self, factor: float) -> None:
        self._handle(["f64"], [factor])


class Modules(_Linked):
    """A selection of modules, for `host.freeze_modules` and `host.eval_mode`. It is a sequence of their names."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle())

    def __len__(self) -> int:
        return len(self._handle())

    def __getitem__(self, index: int) -> str:
        return str(self._handle()[index])


class Tensors(_Linked):
    """The selected tensors that exist at this event, as a mapping from their names. They are not copies."""

    def _addresses(self) -> dict[str, int]:
        return {tensors.name_at(item.address): item.address for item in items_of(self._handle.raw())}

    def keys(self) -> list[str]:
        return list(self._addresses())

    def values(self) -> list[Tensor]:
        return [tensors.borrow(item.address) for item in items_of(self._handle.raw())]

    def items(self) -> list[tuple[str, Tensor]]:
        return [(name, tensors.borrow(address)) for name, address in self._addresses().items()]

    def one(self) -> Tensor:
        """The only one."""
        found = self._addresses()
        if len(found) != 1:
            names = f" ({', '.join(list(found)[:4])})" if found else ""
            raise LookupError(f"the selection has {len(found)} tensors at this event{names}, expected one")
        return tensors.borrow(*found.values())

    def shards(self) -> Mapping[str, tuple[list[int], int]]:
        """For each, the shape of the whole that it is a shard of, and how many of its elements come first."""
        structs = {name: TensorStruct.from_address(address) for name, address in self._addresses().items()}
        return {name: (each.whole_shape[: each.ndim], each.shard_offset) for name, each in structs.items()}

    def __getitem__(self, name: str) -> Tensor:
        return tensors.borrow(self._addresses()[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._addresses())

    def __len__(self) -> int:
        return int(self._handle.raw().span.count)


class MutableTensors(Tensors):
    """The same, for tensors that the hook changes in place."""


class Copies(MutableTensors):
    """The hook's own copies of parameters or buffers, which checkpoints keep."""


class Parameter(Tensors):
    """One tensor of the hook's own, which is optimised with the model. The option's value is its shape."""
