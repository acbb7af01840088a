"""The services of the host. sslrun/hook.h has the exact rules of each."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ._abi import tensors
from ._abi.values import Handle, items_of
from .errors import HostError
from .handles import Modules, MutableTensors, Tensors

if TYPE_CHECKING:
    from torch import Tensor

SIGNATURES = {
    **dict.fromkeys(["log", "warn", "skip", "stop", "interrupt", "fail", "rewind", "evaluate"], "(str) -> none"),
    **dict.fromkeys(["hold_checkpoint", "add_result"], "(str) -> none"),
    **dict.fromkeys(["metrics", "hooks", "timings", "media", "config", "results"], "() -> list"),
    **dict.fromkeys(["keep_checkpoints", "expect_checkpoints"], "(i64) -> none"),
    **dict.fromkeys(["freeze_modules", "eval_mode"], "(handle, str, bool) -> none"),
    **dict.fromkeys(["gather", "norms"], "(handle) -> list"),
    "remember": "() -> bool",
    "freeze": "(handle, bool) -> none",
    "save": "(str) -> str",
    "save_tensors": "(handle, str) -> none",
    "sample_name": "(i64) -> str",
    "all_finite": "(handle) -> bool",
    "first_non_finite": "(handle) -> str",
    "norm": "(handle) -> f64",
    "scale": "(handle, f64) -> none",
    "lerp": "(handle, handle, f64) -> none",
    "add_loss": "(tensor, f64, bytes) -> none",
    "knob_value": "(str) -> f64",
    "embed": "(str, bytes, i64) -> tensor",
    "embed_samples": "(str, str, list) -> tensor",
    "log_image": "(str, bytes, i64, i64) -> none",
    "log_histogram": "(str, bytes) -> none",
    "log_text": "(str, str) -> none",
    "summary": "() -> str",
    "http_request": "(str, str, list, bytes) -> i64",
    "http_response": "(i64, f64) -> list",
    "upload": "(str, i64, list) -> none",
    "wait_for_uploads": "(f64) -> bool",
}


def types_in(signature: str) -> tuple[list[str], str]:
    """Those of the arguments, and that of the result."""
    arguments, result = signature[signature.index("(") + 1 :].split(") -> ")
    return arguments.split(", ") if arguments else [], result


ARGUMENTS = {name: types_in(signature)[0] for name, signature in SIGNATURES.items()}


class Medium(NamedTuple):
    kind: Literal["image", "histogram", "text"]
    name: str
    step: int
    data: bytes  # a PNG, nothing, or the text
    numbers: list[float]  # a histogram's least, most, sum, sum of squares, and the counts of its bins


class Host:
    """A hook's `self.host`. It has those services that the hook's file names as `host.NAME`."""

    def __init__(self, handles: Mapping[str, Handle]) -> None:
        self._handles = handles

    def _handle(self, name: str) -> Handle:
        if name not in self._handles:
            raise HostError(
                f"host.{name} is not linked, since the hook's own file never names it; write host.{name} there"
            )
        return self._handles[name]

    def _call(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        return self._handle(name)(ARGUMENTS[name], arguments)

    def log(self, text: str) -> None:
        self._call("log", text)

    def warn(self, text: str) -> None:
        self._call("warn", text)

    # Votes. The loop acts on them once all of the event's handlers have returned.

    def skip(self, reason: str) -> None:
        """Leaves out the next update."""
        self._call("skip", reason)

    def stop(self, reason: str) -> None:
        """Ends the run at the next safe point, with status 0."""
        self._call("stop", reason)

    def interrupt(self, reason: str) -> None:
        """Saves at the next safe point, and exits with status 75."""
        self._call("interrupt", reason)

    def fail(self, reason: str) -> None:
        """Ends the run with status 1, without another update or checkpoint."""
        self._call("fail", reason)

    def evaluate(self, reason: str) -> None:
        """Runs the kNN evaluation after this step."""
        self._call("evaluate", reason)

    def rewind(self, reason: str) -> None:
        """Leaves out the next update, and goes back to what `remember` copied."""
        self._call("rewind", reason)

    def remember(self) -> bool:
        """Copies the model's and the optimizer's state, unless it is not finite. Says whether it did."""
        return bool(self._call("remember"))

    # Files.

    def save(self, label: str) -> Path:
        """In on_safe_point a resumable checkpoint, and elsewhere a snapshot. Gives its folder."""
        return Path(self._call("save", label))

    def keep_checkpoints(self, count: int) -> None:
        self._call("keep_checkpoints", count)

    def expect_checkpoints(self, count: int) -> None:
        self._call("expect_checkpoints", count)

    def hold_checkpoint(self, label: str) -> None:
        self._call("hold_checkpoint", label)

    def save_tensors(self, selection: Tensors, path: str | os.PathLike[str]) -> None:
        self._call("save_tensors", selection, path)

    def add_result(self, path: str | os.PathLike[str]) -> None:
        self._call("add_result", path)

    def results(self) -> list[Path]:
        return [Path(path) for path in self._call("results")]

    # Facts.

    def metrics(self) -> dict[str, float]:
        """Those written since this step began."""
        return dict(self._call("metrics"))

    def config(self) -> dict[str, str]:
        """By dotted keys, and without secrets."""
        return dict(self._call("config"))

    def summary(self) -> dict[str, Any]:
        """What summary.json would hold now."""
        return dict(json.loads(self._call("summary")))

    def hooks(self) -> list[dict[str, str]]:
        return [dict(zip(("instance", "name", "version", "digest"), each, strict=True)) for each in self._call("hooks")]

    def timings(self) -> dict[str, float]:
        return dict(self._call("timings"))

    def sample_name(self, index: int) -> str:
        return str(self._call("sample_name", index))

    def knob_value(self, name: str) -> float:
        return float(self._call("knob_value", name))

    # The model. With several ranks, all must call these at the same point, and the answers cover all of them.

    def all_finite(self, selection: Tensors) -> bool:
        return bool(self._call("all_finite", selection))

    def first_non_finite(self, selection: Tensors) -> str:
        """Its name, or an empty one."""
        return str(self._call("first_non_finite", selection))

    def norm(self, selection: Tensors) -> float:
        return float(self._call("norm", selection))

    def norms(self, selection: Tensors) -> dict[str, float]:
        return dict(self._call("norms", selection))

    def scale(self, selection: MutableTensors, factor: float) -> None:
        self._call("scale", selection, factor)

    def lerp(self, selection: MutableTensors, towards: Tensors, weight: float) -> None:
        self._call("lerp", selection, towards, weight)

    def gather(self, selection: Tensors) -> dict[str, Tensor]:
        """The whole tensors, as a single rank would hold them."""
        items = items_of(self._handle("gather").raw(ARGUMENTS["gather"], [selection]))
        return {tensors.name_at(item.address): tensors.borrow(item.address).detach() for item in items}

    def freeze(self, parameters: MutableTensors, frozen: bool = True) -> None:
        self._call("freeze", parameters, frozen)

    def freeze_modules(self, modules: Modules, pattern: str = "*", frozen: bool = True) -> None:
        self._call("freeze_modules", modules, pattern, frozen)

    def eval_mode(self, modules: Modules, pattern: str = "*", held: bool = True) -> None:
        self._call("eval_mode", modules, pattern, held)

    def add_loss(self, loss: Tensor) -> None:
        """In on_loss, adds a scalar that was computed from the outputs, activations or parameters of selections."""
        for number, (tensor, gradient) in enumerate(tensors.terms_of(loss)):
            self._call("add_loss", tensor, loss if number == 0 else 0.0, gradient)

    def embed(self, images: Tensor, network: Literal["trunk", "teacher"] = "trunk") -> Tensor:
        """The features of normalised images, [images, channels, side, side], in eval mode and without a gradient."""
        if images.dim() != 4 or images.shape[2] != images.shape[3]:
            raise ValueError(f"the images are {list(images.shape)}, expected [images, channels, side, side]")
        return self._call("embed", network, tensors.raw_bytes(images.float().permute(0, 2, 3, 1)), images.shape[3])

    def embed_samples(
        self,
        indices: Iterable[int],
        split: Literal["train", "test"] = "train",
        network: Literal["trunk", "teacher"] = "trunk",
    ) -> Tensor:
        return self._call("embed_samples", network, split, [int(index) for index in indices])

    # For the loggers.

    def log_image(self, name: str, image: Tensor) -> None:
        """It is [channels, height, width] or [height, width], from 0 to 1."""
        if image.dim() not in (2, 3):
            raise ValueError(f"the image is {list(image.shape)}, expected [channels, height, width]")
        pixels = image.float().permute(1, 2, 0) if image.dim() == 3 else image.float()
        self._call("log_image", name, tensors.raw_bytes(pixels), *pixels.shape[:2])

    def log_histogram(self, name: str, values: Tensor) -> None:
        self._call("log_histogram", name, tensors.raw_bytes(values.float()))

    def log_text(self, name: str, text: str) -> None:
        self._call("log_text", name, text)

    def media(self) -> list[Medium]:
        """What those three were given since this hook last asked."""
        return [Medium(*each) for each in self._call("media")]

    def http_request(self, method: str, url: str, headers: Mapping[str, str] | None = None, body: bytes = b"") -> int:
        """Queues it for another thread, and gives its number. The rehearsal sends nothing."""
        lines = [f"{name}: {value}" for name, value in (headers or {}).items()]
        return int(self._call("http_request", method, url, lines, body))

    def http_response(self, request: int, seconds: float = 0) -> tuple[int, bytes]:
        """The status and the body; or 0 while it is under way; or -1 and the reason why there is no answer."""
        status, body = self._call("http_response", request, seconds)
        return status, body

    def upload(self, url: str, keep: int = 0, also: Iterable[str] = ()) -> None:
        """Has another thread copy the run to a bucket, with these further files and folders of the output folder."""
        self._call("upload", url, keep, list(also))

    def wait_for_uploads(self, seconds: float) -> bool:
        """Whether all that was asked for is in its bucket, after at most so long."""
        return bool(self._call("wait_for_uploads", seconds))
