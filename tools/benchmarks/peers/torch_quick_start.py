"""The quick start in hand-tuned PyTorch: no hooks, no checks, no checkpoints.

Views are made for the whole batch in one resampling, which is faster than any loader.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from .harness import Session, Views

BATCH = 256
MEAN, STD = 0.286, 0.353


def read_images(path: Path) -> Tensor:
    """[images, 28, 28] bytes."""
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8, offset=16).view(-1, 28, 28)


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
    return model


def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=1e-2, fused=True)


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
    return views.sub_(MEAN).div_(STD).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


def contrastive_loss(embeddings: Tensor) -> Tensor:
    unit = functional.normalize(embeddings.float())
    logits = (unit / 0.1) @ unit.T
    partners = torch.arange(len(unit)).roll(len(unit) // 2)
    return functional.cross_entropy(logits.fill_diagonal_(-math.inf), partners)


def batches_of(images: Tensor, batch: int) -> Iterator[Views]:
    while True:
        for indices in torch.randperm(len(images)).split(batch)[: len(images) // batch]:
            chosen = images[indices, None] / 255
            yield make_views(chosen), make_views(chosen)


def main() -> None:
    session = Session(__doc__, BATCH)
    model = session.place(make_model())

    def loss_of(views: Views) -> Tensor:
        with session.autocast():
            embeddings = torch.cat([model(view) for view in views])
        return contrastive_loss(embeddings)

    session.train(batches_of(read_images(session.options.data), session.options.batch), loss_of, make_optimizer(model))


if __name__ == "__main__":
    main()
