"""Compares ssl-run with lightly, torchvision and timm at real sizes, or records small values for the tests."""

import argparse
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy
import timm
import torch
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found]
from loss_cases import Outputs
from losses import loss_references
from public_models import compare_public_models
from safetensors.torch import save, save_file
from saved_models import record_saved_models
from torch import Tensor, nn
from trunks import Trunk, trunk_references, weights_for

ROOT = Path(__file__).resolve().parents[2]
SAVED = ROOT / "tests/model/saved"
PRETRAINED = "timm/resnet18.a1_in1k"
FEATURE_TOLERANCE = 1e-4


def record() -> None:
    kinds = {"tall": Outputs(6, 4), "wide": Outputs(3, 7), "huge": Outputs(4, 4, scale=2**14, constant_column=True)}
    tensors = loss_references(kinds)
    with torch.no_grad():
        tensors |= trunk_references()
        record_saved_models(SAVED)
    (ROOT / "tests/model/references.safetensors").write_bytes(save(tensors))


def compare_losses(build: Path, folder: Path) -> bool:
    file = folder / "losses.safetensors"
    save_file(loss_references({"256x128": Outputs(256, 128), "128x2048": Outputs(128, 2048)}), file)
    tests = [str(build / "tests/model/loss_tests"), "--gtest_filter=Losses.*Lightlys", "--gtest_brief=1"]
    return subprocess.run(tests, env=os.environ | {"SSLRUN_REFERENCES": str(file)}).returncode == 0


class Bench:
    """Uses the program as a user does, on a few random images in a folder of its own."""

    def __init__(self, program: Path, folder: Path, trunk: Trunk, weights: Path) -> None:
        self.program, self.folder = program, folder
        shape = (4, trunk.size, trunk.size, trunk.channels)
        pixels = torch.randint(256, shape, dtype=torch.uint8)
        (folder / "images").write_bytes(struct.pack(">4B4I", 0, 0, 8, 4, *shape) + pixels.numpy().tobytes())
        self.images = (pixels.permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
        config = {
            "data": {"train": "images"},
            "trunk": trunk.keys | {"weights": str(weights)},
            "optimizer": {"name": "adamw", "lr": 1e-5},  # a batch of 2 has huge gradients, on which SGD diverges
            "train": {"batch_size": 2, "max_steps": 1, "precision": "fp32"},
        }
        (folder / "run.yaml").write_text(json.dumps(config))

    def run(self, *arguments: str) -> str:
        done = subprocess.run([self.program, *arguments], cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

    def error_of(self, subject: str, model: nn.Module) -> float:
        self.run("embed", subject, "--data", "images", "--to", "features.npy", "--overwrite")
        ours: Tensor = torch.from_numpy(numpy.load(self.folder / "features.npy"))
        return float((ours - model.eval()(self.images)).abs().max())

    def train_and_export(self) -> str:
        """Gives the Python that `export` prints."""
        self.run("run.yaml", "--out", "out", "--no-rehearsal")
        printed = self.run("export", "out", "--to", str(self.folder / "trunk.safetensors"))
        return "\n".join(line.strip() for line in printed.splitlines() if line.startswith("  "))

    def model_from(self, code: str) -> nn.Module:
        names: dict[str, Any] = {}
        exec(code.replace('"trunk.safetensors"', repr(str(self.folder / "trunk.safetensors"))), names)
        return names["model"]


def compare_trunk(program: Path, title: str, trunk: Trunk, documented: str = "") -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        weights = folder / "start.safetensors"
        if title == PRETRAINED:
            weights = Path(hf_hub_download(PRETRAINED, "model.safetensors"))
            model = timm.create_model(f"hf-hub:{PRETRAINED}", pretrained=True, num_classes=0)
        else:
            model = trunk.build()
            model.load_state_dict(weights_for(model))
            save_file(model.state_dict(), weights)
        bench = Bench(program, folder, trunk, weights)
        imported = bench.error_of("run.yaml", model)
        printed = bench.train_and_export()
        exported = max(bench.error_of("out", bench.model_from(code)) for code in (printed, documented) if code)
    print(f"| {title} | {trunk.channels} x {trunk.size} x {trunk.size} | {imported:.1e} | {exported:.1e} |", flush=True)
    return imported <= FEATURE_TOLERANCE and exported <= FEATURE_TOLERANCE


def compare_trunks(program: Path) -> bool:
    torch.manual_seed(0)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/weights.md").read_text(), re.DOTALL)
    for_resnet, for_vit = (next(code for code in blocks if name in code) for name in ("resnet50", "vit_small"))
    small_vit = {"name": "vit_tiny", "patch_size": 4, "depth": 3, "pool": "mean"}
    cases = [
        (PRETRAINED, Trunk({"name": "resnet18"}, 224), ""),
        ("resnet18", Trunk({"name": "resnet18"}, 224), ""),
        ("resnet34", Trunk({"name": "resnet34"}, 224), ""),
        ("resnet50", Trunk({"name": "resnet50"}, 224), for_resnet),
        ("resnet18, small stem", Trunk({"name": "resnet18", "small_stem": True}, 28, 1), ""),
        ("vit_tiny", Trunk({"name": "vit_tiny"}, 224), ""),
        ("vit_small", Trunk({"name": "vit_small"}, 224), for_vit),
        ("vit_base", Trunk({"name": "vit_base"}, 224), ""),
        ("vit_tiny, patches of 4, 3 blocks, mean", Trunk(small_vit, 32, 5), ""),
    ]
    print("| Trunk | Images | Largest error, imported | Trained and exported |\n|---|---|---|---|")
    with torch.no_grad():
        return all([compare_trunk(program, *case) for case in cases])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=["losses", "trunks", "public", "record"])
    parser.add_argument("--build", type=Path, required=True)
    arguments = parser.parse_args()
    tasks = arguments.tasks or ["losses", "trunks", "public"]
    if "record" in tasks:
        record()
    with tempfile.TemporaryDirectory() as folder:
        losses_match = "losses" not in tasks or compare_losses(arguments.build, Path(folder))
    trunks_match = "trunks" not in tasks or compare_trunks(arguments.build.resolve() / "bin/ssl-run")
    public_match = "public" not in tasks or compare_public_models(arguments.build.resolve() / "bin/ssl-run", SAVED)
    return 0 if losses_match and trunks_match and public_match else 1


if __name__ == "__main__":
    sys.exit(main())
