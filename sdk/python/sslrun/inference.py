"""`load` and `embed`: what a run has learnt, in PyTorch."""

from __future__ import annotations

import json
import tempfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _process
from ._process import PathLike
from .errors import Problem, Refused

if TYPE_CHECKING:
    from torch import Tensor, nn


class Embeddings(NamedTuple):
    features: Tensor  # [images, features]
    names: list[str]  # of each row's image


def embed(
    run: PathLike,
    data: PathLike,
    *,
    source: str | None = None,
    set: Mapping[str, object] | None = None,
    quiet: bool = False,
) -> Embeddings:
    """The features that the trunk of a run, a checkpoint or a config gives these images."""
    import numpy
    import torch

    with tempfile.TemporaryDirectory(prefix="sslrun-") as folder:
        words = ["embed", str(run), f"--data={data}", f"--to={folder}/features.npy", *_process.settings(set)]
        _process.run(words + _process.flags("from", [source] if source else []), keeps_output=True, quiet=quiet)
        names = Path(folder, "features.names.txt").read_text("utf-8", "surrogateescape").split("\n")[:-1]
        return Embeddings(torch.from_numpy(numpy.load(f"{folder}/features.npy")), names)


def load(run: PathLike, *, source: str | None = None) -> nn.Module:
    """The trunk of a run or a checkpoint, in eval mode. `source` is `student`, `teacher`, or a hook such as `ema`.

    Its attribute `inputs` has the `channels`, `image_size`, `mean` and `std` that it was trained with. A ResNet needs
    torchvision, and a ViT needs timm. For `trunk: python` it runs the factory that the run's config names.
    """
    import torch

    with tempfile.TemporaryDirectory(prefix="sslrun-") as folder:
        words = ["export", str(run), f"--to={folder}/trunk.pt", "--format=torch", "--json"]
        words += _process.flags("from", [source] if source else [])
        facts = json.loads(_process.run(words, keeps_output=True, quiet=True).output)
        weights = torch.load(facts["file"], weights_only=True)
    model = _build(facts)
    # The other names of a tied tensor are not in the file, and nor is a mask that holds infinities.
    missing, unexpected = model.load_state_dict(weights, strict=False)
    if misfits := [*unexpected, *(name for name, _ in model.named_parameters() if name in missing)]:
        text = f"the weights of {run} and the module that is built for them differ in {', '.join(misfits[:8])}"
        raise Refused([Problem(text, "restore the model's code to what it was in that run")])
    model.inputs = {key: facts[key] for key in ("channels", "image_size", "mean", "std")}
    return model.eval()


def _build(facts: dict[str, Any]) -> nn.Module:
    keys = facts["trunk"]
    if keys["name"] in ("python", "timm"):
        from ._host.trunks import build

        size = facts["channels"], facts["image_size"]
        return build("trunk.model", keys.get("factory", ""), keys["args"], *size, keys.get("model", ""))
    if keys["name"] == "convnet":
        return _convnet(facts["channels"], [int(width) for width in keys["widths"]])
    if keys["name"] == "torchscript":
        import torch

        return torch.jit.load(keys["file"])
    if not facts["python"]:
        text = f"neither torchvision nor timm has a model like this {keys['name']}"
        raise Refused([Problem(text, "use ssl-run export with --format transformers or onnx")])
    # The lines that `export` prints, which it makes of the trunk's numbers and choices alone.
    scope: dict[str, Any] = {}
    exec("\n".join(facts["python"]), scope)
    return scope["model"]


def _convnet(channels: int, widths: list[int]) -> nn.Module:
    from torch import nn

    layers = OrderedDict()
    for number, (inputs, outputs) in enumerate(zip([channels, *widths], widths, strict=False), 1):
        conv = nn.Conv2d(inputs, outputs, 3, stride=1 if number == 1 else 2, padding=1, bias=False)
        layers[f"layer{number}"] = nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU()))
    return nn.Sequential(OrderedDict(**layers, pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten()))
