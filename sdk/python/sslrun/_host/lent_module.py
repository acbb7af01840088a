"""An nn.Module whose tensors belong to the engine, which lends them for each call."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..errors import Error
from .hidden_state import CALLS, Counters, foreign_leaves
from .user_code import seed_generators

Compute = Callable[[Tensor, bool], list[Tensor]]  # the result, and the patches if they are wanted


class Slot(NamedTuple):
    """One tensor of the module. A tied one has several places."""

    name: str
    dtype: torch.dtype
    places: list[tuple[dict[str, Any], str]]

    def get(self) -> Tensor:
        table, key = self.places[0]
        return table[key]

    def set(self, tensor: Tensor | None) -> None:
        for table, key in self.places:
            table[key] = tensor if tensor is None or tensor.dtype == self.dtype else tensor.to(self.dtype)

    def stored(self) -> Tensor:
        """The engine keeps float32 and int64 alone."""
        return self.get().detach().to(torch.float32 if self.dtype.is_floating_point else torch.int64)


def _slots(module: nn.Module, table: str) -> list[Slot]:
    """What a state_dict leaves out stays in the module as a constant, and so does a mask that holds infinities."""
    found: dict[int, Slot] = {}
    for prefix, owner in module.named_modules():
        for key, tensor in getattr(owner, table).items():
            if tensor is None or key in owner._non_persistent_buffers_set or tensor.numel() == 0:
                continue
            if table == "_parameters" or tensor.isfinite().all():
                slot = found.setdefault(id(tensor), Slot(f"{prefix}.{key}".lstrip("."), tensor.dtype, []))
                slot.places.append((getattr(owner, table), key))
    return list(found.values())


class LentModule:
    def __init__(self, module: nn.Module, compute: Compute, subject: str, is_teacher: bool) -> None:
        self.module, self.compute, self.subject, self.is_teacher = module, compute, subject, is_teacher
        self.modules = {name: each for name, each in module.named_modules() if name}
        self.norms = [each for each in module.modules() if isinstance(each, nn.modules.batchnorm._BatchNorm)]
        self.parameters: list[Slot] = []
        self.frozen: list[Slot] = []
        self.buffers: list[Slot] = []
        self.training_calls = 0
        self.counters = Counters(module, subject)

    def try_out(self, example: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """Gives the result, and what the engine must know. A lazy module has its tensors only after this."""
        self.module.to(example.device, torch.float32).eval()
        with torch.no_grad(), self._watching(list(self.modules), len(example)) as seen:
            result = self.run(example, False)[0]
        parameters = _slots(self.module, "_parameters")
        self.parameters = [slot for slot in parameters if slot.get().requires_grad]
        self.frozen = [slot for slot in parameters if not slot.get().requires_grad]
        self.buffers = _slots(self.module, "_buffers")
        with_output = {name for name, _ in seen}
        return result, {
            "modules": {name: name in with_output for name in self.modules},
            "mixes_images": bool(self.norms),
            **{kind: [slot.name for slot in getattr(self, kind)] for kind in ("parameters", "frozen", "buffers")},
        }

    @property
    def slots(self) -> list[Slot]:
        return self.parameters + self.frozen + self.buffers

    def run(self, inputs: Tensor, wants_patches: bool) -> list[Tensor]:
        with torch.autocast(inputs.device.type, inputs.dtype) if inputs.dtype != torch.float32 else ExitStack():
            return [result.to(inputs.dtype) for result in self.compute(inputs, wants_patches)]

    def forward(
        self,
        tensors: list[Tensor],
        is_training: bool,
        held: list[str],
        watched: list[str],
        seed: int,
        wants_patches: bool,
    ) -> tuple[dict[str, Any], list[Tensor]]:
        inputs, *lent = tensors
        # They stay in place afterwards, since torch.utils.checkpoint runs the module again in the backward pass.
        for slot, tensor in zip(self.slots, lent, strict=True):
            slot.set(tensor)
        self._set_modes(is_training, held)
        if is_training:
            seed_generators(seed, inputs.is_cuda)
        is_examined = is_training and torch.is_grad_enabled() and self.training_calls < CALLS
        frozen = self._sums_of_frozen() if is_examined else {}
        with self._watching(watched, len(inputs)) as seen:
            results = self.run(inputs, wants_patches)
        if is_examined:
            self._examine(results[0], tensors, frozen)
        if len(results[0]) != len(inputs):
            raise Error(f"it gave {len(results[0])} rows for {len(inputs)} images, expected one for each")
        results += [activation for _, activation in seen] + [slot.stored() for slot in self.buffers]
        return {"activations": [name for name, _ in seen]}, results

    def _sums_of_frozen(self) -> dict[str, int]:
        """Of their bits, since a change through `.data` leaves no other trace."""
        return {
            slot.name: int(slot.stored().view(torch.int32).sum())
            for slot in self.frozen
            if slot.dtype.is_floating_point
        }

    def _examine(self, result: Tensor, lent: list[Tensor], frozen: dict[str, int]) -> None:
        self.training_calls += 1
        self.counters.look()
        if changed := [name for name, total in self._sums_of_frozen().items() if total != frozen[name]]:
            raise Error(
                f"it changed the parameter {changed[0]}, which a repeated pass would change again; make it a buffer"
            )
        if any(isinstance(leaf, nn.Parameter) for leaf in foreign_leaves(result, lent)):
            raise Error(
                "it uses a parameter that is no attribute of a module at that moment, such as one in a list, and that "
                "would never be trained; reach it through its module, or use nn.ParameterList"
            )

    def _set_modes(self, is_training: bool, held: list[str]) -> None:
        self.module.train(is_training)
        if self.is_teacher and is_training:  # its targets are not random, though it uses the batch's statistics
            modes = [norm.training for norm in self.norms]
            self.module.eval()
            for norm, mode in zip(self.norms, modes, strict=True):
                norm.training = mode
        for name in held:
            self.modules[name].training = False

    @contextmanager
    def _watching(self, names: list[str], rows: int) -> Iterator[list[tuple[str, Tensor]]]:
        seen: list[tuple[str, Tensor]] = []

        def keeper(name: str) -> Callable[[object, object, object], None]:
            def keep(_module: object, _inputs: object, output: object) -> None:
                first = output[0] if isinstance(output, tuple) and output else output
                if isinstance(first, Tensor) and first.is_floating_point() and first.shape[:1] == (rows,):
                    seen.append((name, first.clone()))  # the next layer may work in place

            return keep

        with ExitStack() as stack:
            for name in names:
                stack.enter_context(self.modules[name].register_forward_hook(keeper(name)))
            yield seen
