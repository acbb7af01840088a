"""A trunk, a method and an augmentation of one's own. own_model.yaml trains with all three."""

import torch
from torch import Tensor, nn


def build(channels: int, width: int = 32) -> nn.Module:
    """It ends in a map, which ssl-run averages."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 4, stride=2),
        nn.GroupNorm(4, width),
        nn.GELU(),
        nn.Conv2d(width, 4 * width, 3, stride=2),
        nn.GroupNorm(4, 4 * width),
        nn.GELU(),
    )


class Byol(nn.Module):  # type: ignore[misc]
    """Since `loss` takes targets, ssl-run keeps an EMA teacher of the trunk and of this head."""

    def __init__(self, features: int, size: int = 64) -> None:
        super().__init__()
        self.projector = nn.Sequential(nn.Linear(features, size), nn.LayerNorm(size), nn.ReLU(), nn.Linear(size, size))
        self.predictor = nn.Sequential(nn.Linear(size, size), nn.LayerNorm(size), nn.ReLU(), nn.Linear(size, size))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.projector(features)
        return embeddings, self.predictor(embeddings)

    def loss(self, outputs: list[tuple[Tensor, Tensor]], targets: list[tuple[Tensor, Tensor]]) -> Tensor:
        (_, first), (_, second) = outputs
        return 2 - torch.cosine_similarity(first, targets[1][0]) - torch.cosine_similarity(second, targets[0][0])


def cut_out(image: Tensor, side: int = 8) -> Tensor:
    """The image is [channels, height, width], from 0 to 1."""
    top, left = (int(torch.randint(extent - side + 1, ())) for extent in image.shape[1:])
    image[:, top : top + side, left : left + side] = 0.5
    return image
