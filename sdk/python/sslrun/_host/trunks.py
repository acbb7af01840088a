"""Builds a user's trunk or a model of timm, and takes features from what it gives."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .._reader.reading import keywords_in
from .._reader.source import closest
from ..errors import Error, Problem, Refused
from .lent_module import Compute
from .user_code import call_factory, find_target


def build(
    subject: str,
    target: str,
    args: list[str],
    channels: int,
    image_size: int,
    model: str = "",
    pretrained: bool = False,
) -> nn.Module:
    keywords = keywords_in(args, subject)
    if target:
        return as_module(call_factory(find_target(target), {"channels": channels, "image_size": image_size}, keywords))
    import timm

    if ":" not in model and not timm.is_model(model):
        fix = "timm.list_models() gives the names"
        raise Refused(
            [Problem(f"{subject} is '{model}', which is no model of timm", fix, closest(model, timm.list_models()))]
        )
    if getattr(timm.get_pretrained_cfg(model) if ":" not in model else None, "fixed_input_size", False):
        keywords.setdefault("img_size", image_size)
    return timm.create_model(model, **{"pretrained": pretrained, "num_classes": 0, "in_chans": channels, **keywords})


def as_module(built: object) -> nn.Module:
    if not isinstance(built, nn.Module):
        raise Error(f"it gave a {type(built).__name__}, expected an nn.Module")
    return built


def _as_grid(hidden: Tensor) -> Tensor:
    """[images, rows, columns, features]. Any tokens beyond a square come first, as a class token does."""
    if hidden.dim() == 4:
        return hidden.permute(0, 2, 3, 1)
    side = math.isqrt(hidden.shape[1])
    return hidden[:, -side * side :].unflatten(1, (side, side))


def _split(output: Any) -> tuple[Tensor, Tensor | None]:  # noqa: ANN401
    """The features, and the map or the tokens that they come from."""
    if hasattr(output, "last_hidden_state"):  # of transformers
        hidden, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1), hidden
        return hidden[:, 0] if hidden.dim() == 3 else hidden.mean((2, 3)), hidden
    if not isinstance(output, Tensor) or output.dim() not in (2, 3, 4):
        found = list(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise Error(
            f"it gave {found}, expected [images, features], [images, tokens, features] or "
            "[images, features, height, width]"
        )
    return (output, None) if output.dim() == 2 else (output.mean((2, 3) if output.dim() == 4 else 1), output)


def computation(module: nn.Module, channels_last: bool) -> Compute:
    layout = torch.channels_last if channels_last else torch.contiguous_format

    def compute(images: Tensor, wants_patches: bool) -> list[Tensor]:
        # A clone, since grey images count as both layouts, and their strides would still choose one.
        images = images.clone(memory_format=layout)
        if wants_patches and hasattr(module, "forward_features") and hasattr(module, "forward_head"):
            hidden = module.forward_features(images)
            is_last = getattr(module, "output_fmt", "") == "NHWC"
            return [module.forward_head(hidden), hidden if is_last else _as_grid(hidden)]
        features, hidden = _split(module(images))
        return [features, _as_grid(hidden)] if wants_patches and hidden is not None else [features]

    return compute
