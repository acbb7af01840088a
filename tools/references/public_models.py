"""Holds imports and exports to transformers, timm and ONNX Runtime, with models of the hub and the tiny saved ones."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy
import onnxruntime
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from saved_models import SIZE, features_of
from torch import Tensor

HUB_MODELS = ["facebook/dinov2-small", "google/vit-base-patch16-224", "microsoft/resnet-50", "timm/resnet50.a1_in1k"]
TOLERANCE = 1e-4


def of_the_hub(name: str) -> Callable[[Tensor], Tensor]:
    """It takes pixels from 0 to 1."""
    if name.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
        mean, deviation = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    else:
        model = features_of(transformers.AutoModel.from_pretrained(name).eval())
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        mean, deviation = processor.image_mean, processor.image_std
    return lambda pixels: model((pixels - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(3, 1, 1))


def errors_of(program: Path, folder: Path, weights: str, size: int) -> list[float | None]:
    """After the import, if it is from the hub, and after a step of training and each export."""

    def run(*arguments: str) -> None:
        done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)

    def ours(subject: str) -> Tensor:
        run("embed", subject, "--data", "images.npy", "--to", "features.npy", "--patches", "--overwrite")
        return torch.from_numpy(numpy.load(folder / "features.npy"))

    def error(found: Tensor, expected: Tensor) -> float:
        return float((found - expected).abs().max())

    coarse = torch.nn.functional.interpolate(torch.rand(3, 3, 8, 8), size, mode="bilinear")
    pixels = (255 * coarse).byte().permute(0, 2, 3, 1).contiguous().numpy()
    numpy.save(folder / "images.npy", pixels)
    config = {
        "data": {"train": "images.npy"},
        "trunk": {"weights": weights},
        "optimizer": {"lr": 1e-6},
        "train": {"batch_size": 3, "max_steps": 1, "precision": "fp32"},
    }
    (folder / "run.yaml").write_text(json.dumps(config))
    imported = None
    if weights.startswith("hf:"):
        imported = error(ours("run.yaml"), of_the_hub(weights[3:])(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255))

    run("run.yaml", "--out", "out", "--no-rehearsal")
    features = ours("out")
    for kind in ("safetensors", "torch", "transformers", "onnx"):
        run("export", "out", "--to", kind, "--format", kind)
    state, stored = torch.load(folder / "torch", weights_only=True), load_file(folder / "safetensors")
    model, loading = transformers.AutoModel.from_pretrained(folder / "transformers", output_loading_info=True)
    if any(loading.values()) or state.keys() != stored.keys():
        sys.exit(f"the names of {weights} do not fit: {loading}")
    processor = transformers.AutoImageProcessor.from_pretrained(folder / "transformers")
    inputs = processor([Image.fromarray(image) for image in pixels], return_tensors="pt").pixel_values
    by_onnx = onnxruntime.InferenceSession(folder / "onnx").run(None, {"pixel_values": inputs.numpy()})
    patches = torch.from_numpy(numpy.load(folder / "features.patches.npy"))
    return [
        imported,
        error(model.eval()(inputs).pooler_output.flatten(1), features),
        max(error(state[name], stored[name]) for name in stored),
        error(torch.from_numpy(by_onnx[0]), features),
        error(torch.from_numpy(by_onnx[1]), patches),
    ]


def compare_public_models(program: Path, saved: Path) -> bool:
    torch.manual_seed(0)
    tiny = ["vit", "dinov2", "dinov2_registers", "dinov3", "dinov3_gated_in_shards", "resnet"]
    cases = {name: (str(saved / name), SIZE) for name in tiny} | {name: (f"hf:{name}", 224) for name in HUB_MODELS}
    print("| Weights | Imported | `transformers` | `torch` | `onnx` | `onnx`, patches |\n|---|---|---|---|---|---|")
    matches = True
    for name, (weights, size) in cases.items():
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            errors = errors_of(program, Path(folder), weights, size)
        print(f"| `{name}` |", " | ".join("" if each is None else f"{each:.1e}" for each in errors), "|", flush=True)
        matches &= all(each is None or each <= TOLERANCE for each in errors[:-1])
    return matches
