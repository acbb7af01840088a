"""What a user's module can do behind the engine's back, and so would train or resume wrongly without a word."""

import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise

from torch import Tensor, nn

CALLS = 5  # that are looked at; a module that does any of this does it from the first on


def foreign_leaves(result: Tensor, known: Sequence[Tensor]) -> Iterator[Tensor]:
    """The tensors that need a gradient from the result, other than through the known ones."""
    seen = {tensor.grad_fn for tensor in known} | {None}
    waiting = [result.grad_fn]
    while waiting:
        node = waiting.pop()
        if node in seen:
            continue
        seen.add(node)
        waiting += [following for following, _ in node.next_functions]
        if hasattr(node, "variable") and not any(node.variable is tensor for tensor in known):
            yield node.variable


class Counters:
    """Warns of a plain number that moves the same way at every call."""

    def __init__(self, module: nn.Module, subject: str) -> None:
        self.module, self.subject = module, subject
        self.history: list[dict[str, float]] = []

    def look(self) -> None:
        if len(self.history) == CALLS:
            return
        self.history.append(
            {
                f"{prefix}.{name}".lstrip("."): value
                for prefix, owner in self.module.named_modules()
                for name, value in vars(owner).items()
                if type(value) in (int, float)
            }
        )
        for name in self.history[0] if len(self.history) == CALLS else []:
            steps = [after.get(name, 0) - before.get(name, 0) for before, after in pairwise(self.history)]
            if min(steps) > 0 or max(steps) < 0:
                advice = "no checkpoint keeps it, so make it a buffer that forward changes"
                print(f"warning: {self.subject}: its {name} changes at every call; {advice}", file=sys.stderr)
