"""The host's tensors as torch.Tensor. Each holds the memory that it lies in, so it may outlive its handler."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Error
from .structs import DL_CUDA, DL_FLOAT, WRITABLE, Release, Retain, TensorStruct

if TYPE_CHECKING:
    from torch import Tensor

DIFFERENTIABLE = ("outputs.", "activations.", "parameters.")


class Loan(NamedTuple):
    name: str
    tensor: Tensor
    version: int  # which PyTorch raises with each change in place
    is_writable: bool
    original: Tensor | None  # where the memory cannot be held, and `tensor` is a copy of it


# Of the function that is under way, by the addresses of their structs. It is always this one dict.
loans: dict[int, Loan] = {}
_with_gradients = False


class _Hold:
    def __init__(self, struct: TensorStruct, token: int) -> None:
        self.release, self.token = Release(struct.release), token

    def __del__(self) -> None:
        self.release(self.token)


class _DeviceMemory:
    def __init__(self, struct: TensorStruct, hold: _Hold | None) -> None:
        self.hold = hold
        kind = "<f4" if struct.code == DL_FLOAT else "<i8"
        self.__cuda_array_interface__ = {
            "shape": (struct.count,),
            "typestr": kind,
            "data": (struct.data, False),
            "version": 2,
        }


def _view(struct: TensorStruct, hold: _Hold | None) -> Tensor:
    import torch

    dtype = torch.float32 if struct.code == DL_FLOAT else torch.int64
    if struct.count == 0:
        return torch.empty(struct.shape[: struct.ndim], dtype=dtype)
    if struct.device_type == DL_CUDA:
        flat = torch.as_tensor(_DeviceMemory(struct, hold), device=f"cuda:{struct.device_id}")
    else:
        memory = (ctypes.c_byte * (struct.count * dtype.itemsize)).from_address(struct.data)
        memory.__dict__["hold"] = hold
        flat = torch.frombuffer(memory, dtype=dtype)
    return flat.as_strided(struct.shape[: struct.ndim], struct.strides[: struct.ndim])


def name_at(address: int) -> str:
    return str(TensorStruct.from_address(address).name.decode())


def borrow(address: int) -> Tensor:
    if address in loans:
        return loans[address].tensor
    import torch

    struct = TensorStruct.from_address(address)
    name = name_at(address)
    token = Retain(struct.retain)(address)
    # A tensor that is made in inference mode has no version.
    with torch.inference_mode(False):
        view = _view(struct, _Hold(struct, token) if token else None)
        tensor = view if token else view.clone()
    if _with_gradients and name.startswith(DIFFERENTIABLE) and tensor.is_floating_point():
        tensor.requires_grad_()
    loans[address] = Loan(name, tensor, tensor._version, bool(struct.flags & WRITABLE), None if token else view)
    return tensor


def address_of(tensor: object) -> int:
    for address, loan in loans.items():
        if loan.tensor is tensor:
            return address
    raise TypeError("the tensor does not come from a selection in this call; pass one that does, or pass bytes")


def settle() -> None:
    """At a function's end. A change to what is only to be read would reach the run on a CPU, and not on a GPU."""
    changed = [loan for loan in loans.values() if loan.tensor._version != loan.version]
    loans.clear()
    for loan in changed:
        if not loan.is_writable:
            raise Error(
                f"it changed {loan.name} in place, which it may only read; change a clone, or annotate the option as "
                "sslrun.MutableTensors"
            )
        if loan.original is not None:
            loan.original.copy_(loan.tensor.detach())


@contextmanager
def own_loans(with_gradients: bool = False) -> Iterator[None]:
    """For a function that may be called from within another."""
    global _with_gradients
    outer, outer_gradients = dict(loans), _with_gradients
    loans.clear()
    _with_gradients = with_gradients
    try:
        yield
        settle()
    finally:
        loans.clear()
        loans.update(outer)
        _with_gradients = outer_gradients


def raw_bytes(tensor: Tensor) -> bytes:
    """Of its elements, in row-major order."""
    plain = tensor.detach().cpu().contiguous()
    return bytes((ctypes.c_char * plain.nbytes).from_address(plain.data_ptr())) if plain.numel() else b""


def terms_of(loss: Tensor) -> Iterator[tuple[Tensor, bytes]]:
    """Each borrowed tensor that the loss depends on, and the gradient for it in its memory's order."""
    import torch

    if not _with_gradients:
        raise Error("host.add_loss was called outside on_loss")
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        found = f"the shape {list(loss.shape)}" if isinstance(loss, torch.Tensor) else f"a {type(loss).__name__}"
        raise ValueError(f"host.add_loss got {found}, expected a tensor of one element; take its mean or its sum")
    leaves = {address: loan for address, loan in loans.items() if loan.tensor.requires_grad}
    for loan in leaves.values():
        loan.tensor.grad = None
    if loss.requires_grad:  # which also reaches the parameters of a module that the hook optimises itself
        loss.backward(retain_graph=True)
    reached = {address: loan.tensor.grad for address, loan in leaves.items() if loan.tensor.grad is not None}
    if not reached:
        raise ValueError(
            "the loss has no gradient for any output, activation or parameter; compute it from a selection, and not "
            "through detach, item, argmax or a comparison"
        )
    _refuse_shards_with_images([TensorStruct.from_address(address) for address in reached])
    for address, gradient in reached.items():
        tensor = leaves[address].tensor
        laid_out = torch.empty_strided(tensor.shape, tensor.stride()).copy_(gradient)
        yield tensor, raw_bytes(laid_out.as_strided([tensor.numel()], [1]))


def _refuse_shards_with_images(structs: list[TensorStruct]) -> None:
    """A rank holds all the columns of its own images, but only some rows of a sharded parameter."""
    shards = [each for each in structs if each.shape[: each.ndim] != each.whole_shape[: each.ndim]]
    if shards and any(not each.name.startswith(b"parameters.") for each in structs):
        raise ValueError(
            f"the loss takes images' rows and a shard of {shards[0].name.decode()}, expected the whole of it; set "
            "shard: false for its module, under modules"
        )
