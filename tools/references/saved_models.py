"""Tiny models as transformers, timm and the usual trainers save them, with their features, for tests/model/saved."""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
import timm
import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn
from torchvision.models import VisionTransformer
from torchvision.models.resnet import BasicBlock
from trunks import weights_for

SIZE = 16
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
OUR_DEFAULT = ([0.5], [0.25])

# A file or folder, what gives its features, and the mean and deviation that ssl-run is to take for it.
Saved = tuple[str, Callable[[Tensor], Tensor], tuple[list[float], list[float]]]


class CallsShell:
    def __reduce__(self) -> tuple[Any, ...]:
        return os.system, ("touch was-run",)


def filled(model: nn.Module) -> nn.Module:
    model.load_state_dict(weights_for(model))
    return model.eval()


def prefixed(prefix: str, model: nn.Module, factor: int = 1) -> dict[str, Tensor]:
    return {prefix + name: tensor * factor for name, tensor in model.state_dict().items()}


def features_of(model: nn.Module) -> Callable[[Tensor], Tensor]:
    def compute(images: Tensor) -> Tensor:
        hidden = (model.base_model if hasattr(model, "classifier") else model)(images).last_hidden_state
        return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0]

    return compute


def of_transformers(folder: Path) -> Iterator[Saved]:
    vit = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
    narrow = vit | {"intermediate_size": 24}
    gated = {"use_gated_mlp": True, "hidden_act": "silu", "num_register_tokens": 2}
    resnet = {"embedding_size": 2, "hidden_sizes": [2, 4, 8, 16], "depths": [2] * 4, "layer_type": "basic"}
    t = transformers
    models = {
        "vit": t.ViTForImageClassification(t.ViTConfig(image_size=SIZE, **narrow)),
        "dinov2": t.Dinov2Model(t.Dinov2Config(image_size=28, mlp_ratio=2, **vit)),
        "dinov2_registers": t.Dinov2WithRegistersModel(
            t.Dinov2WithRegistersConfig(image_size=28, use_swiglu_ffn=True, **vit)
        ),
        "dinov3": t.DINOv3ViTModel(t.DINOv3ViTConfig(**narrow)),
        "dinov3_gated_in_shards": t.DINOv3ViTModel(t.DINOv3ViTConfig(**narrow, **gated)),
        "resnet": t.ResNetForImageClassification(t.ResNetConfig(**resnet)),
    }
    for name, model in models.items():
        filled(model).save_pretrained(folder / name, max_shard_size="15KB" if name.endswith("shards") else "1GB")
        yield (
            name,
            features_of(model),
            ([0.5], [0.5]) if name == "vit" else ([0.2], [0.3]) if name == "dinov2" else IMAGENET,
        )
    (folder / "dinov2/preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.2] * 3, "image_std": [0.3] * 3})
    )


def of_timm_and_its_sources(folder: Path) -> Iterator[Saved]:
    sizes = {"img_size": SIZE, "patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 1, "num_classes": 0}
    registers = filled(timm.create_model("vit_small_patch14_reg4_dinov2", **sizes))
    save_file(registers.state_dict(), folder / "timm_registers.safetensors")
    yield "timm_registers.safetensors", registers, IMAGENET

    # The original keeps the class token's position apart, and its training puts the blocks in chunks.
    original = {
        name.replace("blocks.", "blocks.0.").replace("reg_token", "register_tokens"): tensor
        for name, tensor in registers.state_dict().items()
    }
    position = torch.full((1, 1, 16), 0.25)
    original |= {
        "cls_token": original["cls_token"] - position,
        "pos_embed": torch.cat([position, original["pos_embed"]], 1),
    }
    original["mask_token"] = torch.zeros(1, 16)
    torch.save({"teacher": {"backbone." + name: tensor for name, tensor in original.items()}}, folder / "dinov2.pth")
    yield "dinov2.pth", registers, IMAGENET

    rotary = filled(timm.create_model("vit_small_plus_patch16_dinov3_qkvb", global_pool="token", **sizes))
    save_file(rotary.state_dict(), folder / "timm_dinov3.safetensors")
    yield "timm_dinov3.safetensors", rotary, IMAGENET

    plain = filled(timm.create_model("vit_tiny_patch16_224", **sizes))
    networks = {"student": prefixed("module.backbone.", plain, 2), "teacher": prefixed("backbone.", plain)}
    torch.save(networks | {"args": argparse.Namespace(lr=0.1), "epoch": 3}, folder / "dino.pth")
    yield "dino.pth", plain, OUR_DEFAULT

    vision = filled(VisionTransformer(SIZE, 4, 2, 1, 16, 24, num_classes=2))
    torch.save(vision.state_dict(), folder / "torchvision_vit.pth", pickle_protocol=4)
    vision.heads = nn.Identity()
    yield "torchvision_vit.pth", vision, IMAGENET


def narrow_resnet18() -> nn.Module:
    model = nn.Sequential()
    model.conv1, model.bn1 = nn.Conv2d(3, 2, 7, 2, 3, bias=False), nn.BatchNorm2d(2)
    model.relu, model.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    model.layer1 = nn.Sequential(BasicBlock(2, 2), BasicBlock(2, 2))
    for stage, width in ((2, 4), (3, 8), (4, 16)):
        shortcut = nn.Sequential(nn.Conv2d(width // 2, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        model.add_module(
            f"layer{stage}", nn.Sequential(BasicBlock(width // 2, width, 2, shortcut), BasicBlock(width, width))
        )
    model.avgpool, model.flatten = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return filled(model).half().float()


def of_trainers(folder: Path) -> Iterator[Saved]:
    resnet = narrow_resnet18()
    backbone = nn.Sequential(*resnet.children())
    state = (
        prefixed("backbone.", backbone)
        | prefixed("backbone_momentum.", backbone, 2)
        | {"projection_head.0.weight": torch.ones(2, 16)}
    )
    torch.save(
        {"state_dict": state, "callbacks": {"best": numpy.float64(1)}, "hyper_parameters": {"sizes": {1, 2}}},
        folder / "lightly.ckpt",
    )
    yield "lightly.ckpt", resnet, IMAGENET

    halves = narrow_resnet18().half().to(memory_format=torch.channels_last)
    state = {"backbone." + name: tensor for name, tensor in halves.state_dict().items()} | prefixed(
        "momentum_backbone.", halves, 2
    )
    torch.save(
        {"state_dict": state, "optimizer_states": [{"state": {0: {"step": torch.tensor(1)}}}]},
        folder / "solo_learn.ckpt",
    )
    yield "solo_learn.ckpt", resnet, OUR_DEFAULT

    model = {
        "trunk": prefixed("_feature_blocks.", resnet),
        "heads": {"0.clf.0.weight": nn.Parameter(torch.ones(2, 16))},
    }
    torch.save(
        {"classy_state_dict": {"base_model": {"model": model}}},
        folder / "vissl.torch",
        _use_new_zipfile_serialization=False,
    )
    yield "vissl.torch", resnet, OUR_DEFAULT


def record_saved_models(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    torch.manual_seed(0)
    pixels = torch.randint(256, (2, SIZE, SIZE, 3), dtype=torch.uint8)
    numpy.save(folder / "images.npy", pixels.numpy())
    expected = {}
    for name, features, (mean, deviation) in [
        *of_transformers(folder),
        *of_timm_and_its_sources(folder),
        *of_trainers(folder),
    ]:
        images = ((pixels / 255 - torch.tensor(mean)) / torch.tensor(deviation)).permute(0, 3, 1, 2)
        expected[name] = [round(value, 6) for value in features(images).flatten().tolist()]
    (folder / "features.json").write_text(json.dumps(expected) + "\n")
    torch.save({"weight": torch.ones(1), "extra": CallsShell()}, folder / "calls_code.pt")
    torch.save(nn.Linear(1, 1), folder / "whole_module.pt")
