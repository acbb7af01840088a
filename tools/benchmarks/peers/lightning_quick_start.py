"""The quick start in Lightning, with lightly's transform and loss. Logging, progress and checkpoints are off."""

import lightning
import torch
from lightly.loss import NTXentLoss
from lightly.transforms import SimCLRTransform
from PIL import Image
from torch import Tensor

from .harness import Session, Views
from .torch_quick_start import BATCH, MEAN, STD, make_model, make_optimizer, read_images


class QuickStart(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = session.place(make_model())
        self.criterion = NTXentLoss(temperature=0.1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self.model)

    def training_step(self, views: Views) -> Tensor:
        return self.criterion(self.model(views[0]), self.model(views[1]))

    def on_train_batch_end(self, *_: object) -> None:
        self.session.end_step(self.global_step)


def main() -> None:
    # Keeping freed memory makes this peer no faster, and would raise the peak that ours is compared with.
    session = Session(__doc__, BATCH, keeps_memory=False)
    pixels = read_images(session.options.data).numpy()
    colour = {"cj_bright": 0.4, "cj_contrast": 0.4, "cj_sat": 0, "cj_hue": 0, "random_gray_scale": 0}
    transform = SimCLRTransform(28, min_scale=0.3, gaussian_blur=0, normalize={"mean": [MEAN], "std": [STD]}, **colour)

    def views_of(index: int) -> Views:
        """The image stays grey until the end, which is a third of the work."""
        return [view.expand(3, -1, -1) for view in transform(Image.fromarray(pixels[index]))]

    trainer = lightning.Trainer(
        accelerator="cpu",
        max_steps=session.steps,
        precision={"bf16": "bf16-mixed", "fp32": "32-true"}[session.options.precision],
        barebones=True,
    )
    trainer.fit(QuickStart(session), session.batches(len(pixels), views_of))


if __name__ == "__main__":
    main()
