"""The head and the loss of `method: python`."""

import inspect
import math
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import Error
from .hidden_state import Counters, foreign_leaves
from .lent_module import LentModule


class Head(LentModule):
    """The engine passes one tensor from layer to layer, so several results travel side by side in it."""

    def __init__(self, module: nn.Module, subject: str, is_teacher: bool) -> None:
        super().__init__(module, self._pack, subject, is_teacher)
        if not callable(getattr(module, "loss", None)):
            raise Error(f"its {type(module).__name__} has no method loss(self, outputs)")
        self.loss_takes = inspect.signature(module.loss).parameters
        self.shapes: list[torch.Size] = []
        self.gives_several = False
        self.loss_counters = Counters(module, subject)

    def _pack(self, features: Tensor, _: bool) -> list[Tensor]:
        result = self.module(features)
        self.gives_several = isinstance(result, tuple | list)
        parts = list(result) if self.gives_several else [result]
        if not parts or not all(isinstance(part, Tensor) and part.shape[:1] == features.shape[:1] for part in parts):
            raise Error(
                "its forward gave something else than a tensor, or a tuple of tensors, with a row for each image"
            )
        self.shapes = [part.shape[1:] for part in parts]
        return [torch.cat([part.reshape(len(part), -1).to(features.dtype) for part in parts], 1)]

    def _unpack(self, rows: Tensor) -> Any:  # noqa: ANN401
        parts = rows.split([math.prod(shape) for shape in self.shapes], 1)
        results = tuple(part.reshape(len(rows), *shape) for part, shape in zip(parts, self.shapes, strict=True))
        return results if self.gives_several else results[0]

    def _marks_of_buffers(self) -> dict[str, tuple[int, int]]:
        return {name: (buffer.data_ptr(), buffer._version) for name, buffer in self.module.named_buffers()}

    def loss(self, tensors: list[Tensor], views: int) -> Tensor:
        """For each image. The loss has a graph of its own, through which no gradient could reach a parameter."""
        *outputs, labels = tensors
        offered = {"targets": [self._unpack(each) for each in outputs[views:]], "labels": labels.long()}
        lent = [slot.get() for slot in self.parameters]
        marks = self._marks_of_buffers()
        try:
            for slot in self.parameters:
                slot.set(None)
            keywords = {name: value for name, value in offered.items() if name in self.loss_takes}
            loss = self.module.loss([self._unpack(each) for each in outputs[:views]], **keywords)
        finally:
            for slot, tensor in zip(self.parameters, lent, strict=True):
                slot.set(tensor)
        if changed := [name for name, mark in self._marks_of_buffers().items() if marks.get(name) != mark]:
            raise Error(f"it changed the buffer {changed[0]}, which no checkpoint would keep; change it in forward")
        if not isinstance(loss, Tensor) or loss.shape not in ((), labels.shape):
            found = list(loss.shape) if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
            raise Error(f"it gave {found}, expected a scalar, or a loss for each of the {len(labels)} images")
        if not loss.requires_grad:
            raise Error("its result has no gradient; compute it from the outputs, and not through detach or item")
        if next(foreign_leaves(loss, outputs), None) is not None:
            raise Error(
                "it uses a tensor with a gradient that is not among its arguments, and which would never be trained; "
                "have forward give it, with a row for each image, as in scale.expand(len(features))"
            )
        self.loss_counters.look()
        return loss.expand(len(labels))
