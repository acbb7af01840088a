"""The quick start's workload in hand-tuned PyTorch: no hooks, no checks, no checkpoints. Prints images/s.

Views are made for the whole batch in one resampling, the model is channels-last, the optimizer is fused, and the
arithmetic is bf16 where the CPU has instructions for it.
"""

import math
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH = 256
WARM_STEPS = 10
TIMED_STEPS = 50


def read_images(path: Path) -> Tensor:
    pixels = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8, offset=16)
    return pixels.view(-1, 1, 28, 28) / 255


def make_model() -> nn.Module:
    model = nn.Sequential()
    channels = 3
    for index, width in enumerate((32, 64, 128, 256)):
        model.append(nn.Conv2d(channels, width, kernel_size=3, stride=2 if index else 1, padding=1, bias=False))
        model.append(nn.BatchNorm2d(width))
        model.append(nn.ReLU(inplace=True))
        channels = width
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
    model.extend([nn.Linear(channels, 256, bias=False), nn.BatchNorm1d(256), nn.ReLU(inplace=True)])
    model.extend([nn.Linear(256, 128, bias=False), nn.BatchNorm1d(128)])
    return model.to(memory_format=torch.channels_last)


def make_views(images: Tensor) -> Tensor:
    """One view of each image: a resized crop, a flip, brightness and contrast, and normalisation."""
    area, aspect, across, down, flip, jitters, brightness, contrast = torch.rand(8, len(images))
    side = (0.3 + 0.7 * area).sqrt()
    stretch = torch.exp((aspect - 0.5) * math.log(4 / 3))
    extents = torch.stack([side * stretch, side / stretch], dim=1).clamp_(max=1)
    centres = (2 * torch.stack([across, down], dim=1) - 1) * (1 - extents)
    extents[flip < 0.5, 0] *= -1
    transforms = torch.cat([torch.diag_embed(extents), centres[:, :, None]], dim=2)
    grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
    views = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    gains = (1 + 0.8 * (jitters < 0.8) * (torch.stack([brightness, contrast]) - 0.5))[:, :, None, None, None]
    views.mul_(gains[0]).clamp_(0, 1)
    views = torch.lerp(views.mean(dim=(2, 3), keepdim=True), views, gains[1]).clamp_(0, 1)
    return views.sub_(0.286).div_(0.353).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


def contrastive_loss(embeddings: Tensor) -> Tensor:
    unit = functional.normalize(embeddings.float())
    logits = (unit / 0.1) @ unit.T
    partners = torch.arange(len(unit)).roll(len(unit) // 2)
    return functional.cross_entropy(logits.fill_diagonal_(-math.inf), partners)


def main() -> None:
    images = read_images(Path(sys.argv[1]))
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=1e-2, fused=True)
    order = torch.randperm(len(images))
    start = 0.0
    for step in range(WARM_STEPS + TIMED_STEPS):
        if step == WARM_STEPS:
            start = time.perf_counter()
        batch = images[order[step * BATCH : (step + 1) * BATCH]]
        views = (make_views(batch), make_views(batch))
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            embeddings = torch.cat([model(view) for view in views])
        contrastive_loss(embeddings).backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"{BATCH * TIMED_STEPS / (time.perf_counter() - start):.0f} images/s")


if __name__ == "__main__":
    main()
