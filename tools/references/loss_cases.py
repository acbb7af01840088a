"""What the references of the losses are made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass
class Case:
    method: dict[str, Any]
    trained: list[Tensor]
    loss: Callable[[list[Tensor]], Tensor]
    fixed: list[Tensor] = field(default_factory=list)
    before: dict[str, Tensor] = field(default_factory=dict)  # buffers that the loss reads
    after: Callable[[], dict[str, Tensor]] = dict  # and what an update makes of them
    shared_trained: list[Tensor] = field(default_factory=list)  # the loss gets these after the trained ones
    shared_fixed: list[Tensor] = field(default_factory=list)


@dataclass
class Outputs:
    """Makes views of one batch, which have something in common, as a model's have."""

    images: int
    width: int
    scale: float = 1
    constant_column: bool = False

    def views(self, count: int) -> list[Tensor]:
        common = torch.randn(self.images, self.width)
        views = [self.scale * (common + torch.randn_like(common)) / 2 for _ in range(count)]
        if self.constant_column:
            for view in views:
                view[:, 1] = self.scale
        return [view.double() for view in views]

    def cosines(self, count: int, prototypes: int) -> list[Tensor]:
        directions = functional.normalize(torch.randn(prototypes, self.width))
        return [(functional.normalize(view.float()) @ directions.T).double() for view in self.views(count)]


def as_bytes(data: bytes) -> Tensor:
    return torch.tensor(list(data), dtype=torch.uint8)
