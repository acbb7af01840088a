"""SimCLR on a folder of JPEGs, with lightly's transform, head and loss in a plain loop.

A ResNet-18 at 112 pixels, or on a GPU a ResNet-50 at 224.
"""

import torch
import torchvision
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import SimCLRTransform
from torch import Tensor

from .harness import Session, Views, read_with_pil


def main() -> None:
    session = Session(__doc__, batch=64)
    name, size = ("resnet50", 224) if session.on_gpu else ("resnet18", 112)
    model = torchvision.models.get_model(name)
    features = model.fc.in_features
    model.fc = SimCLRProjectionHead(features, features, 128)
    session.place(model)
    criterion = NTXentLoss(temperature=0.1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=1e-2, fused=True)
    transform = SimCLRTransform(size)

    def loss_of(views: Views) -> Tensor:
        with session.autocast():
            embeddings = [model(view) for view in views]
        return criterion(*(each.float() for each in embeddings))

    session.train(session.batches_of_files(lambda file: transform(read_with_pil(file))), loss_of, optimizer)


if __name__ == "__main__":
    main()
