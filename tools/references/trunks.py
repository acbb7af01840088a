"""Features by torchvision, timm and TorchScript, for weights and images that the tests can make themselves."""

import hashlib
import io
import json
import math
import zipfile
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
from loss_cases import as_bytes
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

PERIOD = 10007  # a prime whose cubes are all different


@dataclass
class Trunk:
    keys: dict[str, Any]
    size: int = 32
    channels: int = 3

    def build(self, size: int | None = None) -> nn.Module:
        name = self.keys["name"]
        if name.startswith("vit_"):
            pooling = {"global_pool": "avg", "fc_norm": False} if self.keys.get("pool") == "mean" else {}
            model = timm.create_model(
                f"{name}_patch16_224",
                num_classes=0,
                img_size=size or self.size,
                patch_size=self.keys.get("patch_size", 16),
                in_chans=self.channels,
                depth=self.keys.get("depth", 12),
                **pooling,
            )
            return model.eval()
        model = getattr(torchvision.models, name)()
        model.fc = nn.Identity()
        if self.keys.get("small_stem"):
            model.conv1, model.maxpool = nn.Conv2d(self.channels, 64, 3, padding=1, bias=False), nn.Identity()
        elif self.channels != 3:
            model.conv1 = nn.Conv2d(self.channels, 64, 7, stride=2, padding=3, bias=False)
        return model.eval()


def pattern(name: str, shape: list[int]) -> Tensor:
    """From -1 to 1. This and `filled` have their twins in tests/model/trunks_test.cpp."""
    offset = sum(place * byte for place, byte in enumerate(name.encode(), start=1))
    places = (offset + torch.arange(math.prod(shape))) % PERIOD
    return (2 * (places**3 % PERIOD).double() / PERIOD - 1).view(shape)


def filled(name: str, shape: list[int]) -> Tensor:
    values = pattern(name, shape)
    if len(shape) in (2, 4):
        return (values * math.sqrt(3 / math.prod(shape[1:]))).float()
    return (1 + values / 4 if name.endswith(("weight", "running_var")) else values / 4).float()


def weights_for(model: nn.Module) -> dict[str, Tensor]:
    state = model.state_dict()
    return {name: filled(name, list(old.shape)) if old.is_floating_point() else old for name, old in state.items()}


def layout_digest(model: nn.Module) -> Tensor:
    lines = "".join(f"{name} {list(tensor.shape)}\n" for name, tensor in sorted(model.state_dict().items()))
    return as_bytes(b"sha256:" + hashlib.sha256(lines.encode()).hexdigest().encode())


def images_for(size: int, channels: int) -> Tensor:
    return pattern("images", [2, size, size, channels]).float().permute(0, 3, 1, 2).contiguous()


def described(trunk: Trunk, weights_size: int) -> Tensor:
    case = {"trunk": trunk.keys, "size": trunk.size, "channels": trunk.channels, "weights_size": weights_size}
    return as_bytes(json.dumps(case).encode())


def feature_references(name: str, trunk: Trunk, weights_size: int) -> dict[str, Tensor]:
    model = trunk.build()
    weights = weights_for(trunk.build(weights_size))
    if weights_size != trunk.size:
        weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], model.patch_embed.grid_size)
    model.load_state_dict(weights)
    return {
        f"trunks/{name}/config": described(trunk, weights_size),
        f"trunks/{name}/layout": layout_digest(model),
        f"trunks/{name}/features": model(images_for(trunk.size, trunk.channels)).contiguous(),
    }


def saved(script: torch.jit.ScriptModule) -> Tensor:
    """Without the debugging records, which name the paths of this machine's files."""
    whole, lean = io.BytesIO(), io.BytesIO()
    torch.jit.save(script, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(lean, "w") as target:
        for member in source.infolist():
            if not member.filename.endswith((".debug_pkl", "serialization_id")):
                target.writestr(zipfile.ZipInfo(member.filename), source.read(member))
    return as_bytes(lean.getvalue())


class Tied(nn.Module):  # type: ignore[misc]
    """Two layers share a weight, and a third is never used."""

    def __init__(self) -> None:
        super().__init__()
        self.conv, self.first, self.second = nn.Conv2d(1, 5, 3), nn.Linear(5, 5), nn.Linear(5, 5)
        self.unused = nn.Linear(4, 7)
        self.second.weight = self.first.weight

    def forward(self, images: Tensor) -> Tensor:
        return self.second(self.first(self.conv(images).relu().mean((2, 3))).tanh())


class Squeezing(nn.Module):  # type: ignore[misc]
    """It loses the batch's axis when there is one image, and fails on a very bright one."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 5, 3)

    def forward(self, images: Tensor) -> Tensor:
        assert images.max() < 1000 or not images.isfinite().all(), "too bright"
        return self.conv(images).mean((2, 3)).squeeze().flatten(1)


def script_references() -> dict[str, Tensor]:
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2), nn.Conv2d(4, 6, 3, 2))
    model.load_state_dict(weights_for(model))
    images = images_for(12, 1)
    return {
        "scripts/features": model.eval()(images).mean((2, 3)),
        "scripts/scripted": saved(torch.jit.script(model)),
        "scripts/tied": saved(torch.jit.script(Tied())),
        "scripts/narrow": saved(torch.jit.script(nn.Sequential(nn.Conv2d(1, 2, 3, 1, 1), nn.Conv2d(2, 4, 1, 2)))),
        "scripts/frozen": saved(torch.jit.freeze(torch.jit.script(model))),
        "scripts/squeezing": saved(torch.jit.script(Squeezing())),
        "scripts/traced_in_eval": saved(torch.jit.trace(model, images)),
        "scripts/traced_in_training": saved(torch.jit.trace(model.train(), images, check_trace=False)),
    }


def trunk_references() -> dict[str, Tensor]:
    trunks = {
        "resnet18": Trunk({"name": "resnet18"}, size=45),
        "resnet34": Trunk({"name": "resnet34"}, channels=5),
        "resnet50": Trunk({"name": "resnet50"}, size=40),
        "resnet18_small_stem": Trunk({"name": "resnet18", "small_stem": True}, size=14, channels=1),
        "vit_tiny": Trunk({"name": "vit_tiny", "patch_size": 16}),
        "vit_small": Trunk({"name": "vit_small", "patch_size": 8, "depth": 2, "pool": "mean"}, channels=5),
        "vit_base": Trunk({"name": "vit_base", "patch_size": 16, "depth": 1}),
    }
    torch.manual_seed(0)
    tensors = script_references()
    for name, trunk in trunks.items():
        tensors |= feature_references(name, trunk, trunk.size)
    resized = Trunk({"name": "vit_tiny", "patch_size": 4, "depth": 1}, size=20)
    return tensors | feature_references("vit_shrunk", resized, 56) | feature_references("vit_grown", resized, 12)
