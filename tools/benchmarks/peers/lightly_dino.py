"""DINO on a folder of JPEGs, with lightly's transform, head and loss and timm's ViT-tiny in a plain loop.

With --work dino it has a ViT-small, and keeps lightly's bicubic crops.
The crops of one size go through the trunk as one batch, and all go through the head as one.
"""

import timm
import torch
from lightly.loss import DINOLoss
from lightly.models.modules import DINOProjectionHead
from lightly.transforms import DINOTransform
from torch import Tensor, nn
from torchvision.transforms import InterpolationMode

from .harness import Session, Views, read_with_pil

LARGE_VIEWS = 2
TEACHER_MOMENTUM = 0.996


def make_network(name: str) -> nn.Module:
    trunk = timm.create_model(name, num_classes=0, dynamic_img_size=True)
    head = DINOProjectionHead(trunk.num_features, hidden_dim=2048, bottleneck_dim=256, output_dim=65536)
    return nn.ModuleDict({"trunk": trunk, "head": head})


def make_transform() -> DINOTransform:
    """lightly resizes bicubically here, which is more work than ssl-run's bilinear filter."""
    transform = DINOTransform()
    for view in transform.transforms:
        view.transform.transforms[0].interpolation = InterpolationMode.BILINEAR
    return transform


def main() -> None:
    session = Session(__doc__, batch=16)
    timm.layers.set_fused_attn(session.wants_fused_attention())
    name = "vit_small_patch16_224" if session.options.work else "vit_tiny_patch16_224"
    student, teacher = session.place(make_network(name)), session.place(make_network(name)).requires_grad_(False)
    teacher.load_state_dict(student.state_dict())
    criterion = DINOLoss(65536, teacher_temp=0.04, warmup_teacher_temp_epochs=0, student_temp=0.1)
    session.place(criterion)
    optimizer = torch.optim.AdamW(student.parameters(), lr=5e-4, weight_decay=0.04, fused=True)
    transform = DINOTransform() if session.options.work else make_transform()

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def move_teacher(*_: object) -> None:
        """In place, which lightly's update_momentum is not."""
        torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), 1 - TEACHER_MOMENTUM)

    def loss_of(views: Views) -> Tensor:
        large, small = torch.cat(views[:LARGE_VIEWS]), torch.cat(views[LARGE_VIEWS:])
        with session.autocast():
            with torch.no_grad():
                targets = teacher.head(teacher.trunk(large))
            scores = student.head(torch.cat([student.trunk(large), student.trunk(small)]))
        return criterion(targets.float().chunk(LARGE_VIEWS), scores.float().chunk(len(views)), epoch=0)

    optimizer.register_step_post_hook(move_teacher)
    session.train(session.batches_of_files(lambda file: transform(read_with_pil(file))), loss_of, optimizer)


if __name__ == "__main__":
    main()
