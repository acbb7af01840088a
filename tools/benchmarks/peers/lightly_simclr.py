"""SimCLR on a folder of JPEGs, with lightly's transform, head and loss in a plain loop.

A ResNet-18 at 112 pixels. With --work resnet50, that at 224. With --work small, a ResNet-18 on an array of 32 pixels.
"""

import numpy as np
import torch
import torchvision
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import SimCLRTransform
from PIL import Image
from torch import Tensor, nn

from .harness import Session, Views, read_with_pil

# The trunk, the size of a view, and the head's hidden and output sizes.
WORKS = {
    None: ("resnet18", 112, 512, 128),
    "small": ("resnet18", 32, 2048, 256),
    "resnet50": ("resnet50", 224, 2048, 128),
}


def main() -> None:
    session = Session(__doc__, batch=64)
    name, size, hidden, output = WORKS[session.options.work]
    model = torchvision.models.get_model(name)
    model.fc = SimCLRProjectionHead(model.fc.in_features, hidden, output)
    if session.options.work == "small":
        model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
        array, transform = np.load(session.options.data), SimCLRTransform(size, cj_strength=0.5, gaussian_blur=0)
        batches = session.batches(len(array), lambda index: transform(Image.fromarray(array[index])))
    else:
        transform = SimCLRTransform(size)
        batches = session.batches_of_files(lambda file: transform(read_with_pil(file)))
    session.place(model)
    criterion = NTXentLoss(temperature=0.1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=1e-2, fused=True)

    def loss_of(views: Views) -> Tensor:
        with session.autocast():
            embeddings = [model(view) for view in views]
        return criterion(*(each.float() for each in embeddings))

    session.train(batches, loss_of, optimizer)


if __name__ == "__main__":
    main()
