"""SimCLR with a ResNet-18 on a folder of JPEGs, in hand-tuned PyTorch.

An image is decoded once and resized as bytes. Its colours are edited in place, in a view that fits the CPU's cache.
"""

import random
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from .harness import Session, Views
from .torch_quick_start import contrastive_loss

SIZE = 112
CROP = v2.RandomResizedCrop(SIZE, scale=(0.08, 1))
LUMA = torch.tensor([0.299, 0.587, 0.114])
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None]
HUES = torch.tensor([5.0, 3.0, 1.0])[:, None]  # in sixths of a turn: where each channel starts to fall
SQUARED_DISTANCES = (torch.arange(SIZE)[:, None] - torch.arange(SIZE)).square().float()


# These edit [3, pixels] in place.
def brighten(view: Tensor) -> None:
    view.mul_(random.uniform(0.2, 1.8)).clamp_(max=1)


def contrast(view: Tensor) -> None:
    view.lerp_(LUMA @ view.mean(1), random.uniform(-0.8, 0.8)).clamp_(0, 1)


def saturate(view: Tensor) -> None:
    view.lerp_(LUMA @ view, random.uniform(-0.8, 0.8)).clamp_(0, 1)


def turn_hue(view: Tensor) -> None:
    red, green, blue = view
    most = view.amax(0)
    span = most - view.amin(0)
    from_green_or_blue = torch.where(most == green, (blue - red).add_(span, alpha=2), (red - green).add_(span, alpha=4))
    hue = torch.where(most == red, green - blue, from_green_or_blue).div_(span.clamp_min(1e-12))
    turns = (hue + HUES).div_(6).add_(1 + random.uniform(-0.2, 0.2)).frac_()
    fall = turns.sub_(1 / 3).abs_().mul_(-6).add_(2).clamp_(0, 1)
    torch.addcmul(most, fall, span, value=-1, out=view)


def blurred(view: Tensor) -> Tensor:
    """Two products with a banded matrix are faster than two thin convolutions."""
    exponents = SQUARED_DISTANCES / (-2 * random.uniform(0.1, 2) ** 2)
    weights = exponents.clamp_(min=-20).softmax(0)
    return (weights.T @ (view.view(-1, SIZE, SIZE) @ weights)).flatten(1)


def make_view(image: Tensor) -> Tensor:
    box = CROP.make_params([image])
    cropped = v2.functional.resized_crop(image, **box, size=[SIZE, SIZE], antialias=True).contiguous()
    view = (cropped.flip(2) if random.random() < 0.5 else cropped).flatten(1).float().div_(255)
    if random.random() < 0.8:
        for edit in random.sample([brighten, contrast, saturate, turn_hue], 4):
            edit(view)
    if random.random() < 0.2:
        view = LUMA[None] @ view
    if random.random() < 0.5:
        view = blurred(view)
    return (view - MEAN).div_(STD).view(3, SIZE, SIZE)


def views_of(file: Path) -> Views:
    image = decode_image(str(file), ImageReadMode.RGB)
    return make_view(image), make_view(image)


def make_model() -> nn.Module:
    model = torchvision.models.resnet18()
    hidden = [nn.Linear(512, 512, bias=False), nn.BatchNorm1d(512), nn.ReLU(inplace=True)]
    model.fc = nn.Sequential(*hidden, nn.Linear(512, 128, bias=False), nn.BatchNorm1d(128))
    return model


def main() -> None:
    session = Session(__doc__, batch=64)
    model = session.place(make_model())
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=1e-2, fused=True)

    def loss_of(views: Views) -> Tensor:
        with session.autocast():
            embeddings = torch.cat([model(view) for view in views])
        return contrastive_loss(embeddings)

    session.train(session.batches_of_files(views_of), loss_of, optimizer)


if __name__ == "__main__":
    main()
