"""DINOv2 on a folder of JPEGs, with lightly's transform, masks, head and losses, and timm's ViT-small.

The crops of one size go through the trunk as one batch. All tokens go through the head as one.
"""

import timm
import torch
from lightly.loss import DINOLoss, IBOTPatchLoss, KoLeoLoss
from lightly.models.modules import DINOProjectionHead, MaskedVisionTransformerTIMM
from lightly.models.utils import random_block_mask
from lightly.transforms import DINOTransform
from torch import Tensor, nn

from .harness import Session, Views, read_with_pil

LARGE_VIEWS = 2
GRID = 224 // 14
PROTOTYPES = 65536
TEACHER_MOMENTUM = 0.992
KOLEO_WEIGHT = 0.1


def make_network() -> nn.Module:
    vit = timm.create_model("vit_small_patch14_dinov2", img_size=224, num_classes=0, dynamic_img_size=True)
    trunk = MaskedVisionTransformerTIMM(vit, antialias=False, pos_embed_initialization="skip")
    head = DINOProjectionHead(384, hidden_dim=2048, bottleneck_dim=256, output_dim=PROTOTYPES, norm_last_layer=False)
    return nn.ModuleDict({"trunk": trunk, "head": head})


def main() -> None:
    session = Session(__doc__, batch=8)
    timm.layers.set_fused_attn(session.wants_fused_attention())
    student, teacher = session.place(make_network()), session.place(make_network()).requires_grad_(False)
    teacher.load_state_dict(student.state_dict())
    view_loss = DINOLoss(PROTOTYPES, teacher_temp=0.04, warmup_teacher_temp_epochs=0, student_temp=0.1)
    patch_loss, koleo_loss = IBOTPatchLoss(PROTOTYPES), KoLeoLoss()
    session.place(nn.ModuleList([view_loss, patch_loss, koleo_loss]))
    optimizer = torch.optim.AdamW(student.parameters(), lr=5e-4, weight_decay=0.04, fused=True)
    transform = DINOTransform(
        global_crop_scale=(0.32, 1), local_crop_scale=(0.05, 0.32), local_crop_size=98, n_local_views=8
    )

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def move_teacher(*_: object) -> None:
        """In place, which lightly's update_momentum is not."""
        torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), 1 - TEACHER_MOMENTUM)

    def loss_of(views: Views) -> Tensor:
        large, small = torch.cat(views[:LARGE_VIEWS]), torch.cat(views[LARGE_VIEWS:])
        grid_mask = random_block_mask((len(large), GRID, GRID)).to(large.device)
        mask = nn.functional.pad(grid_mask.flatten(1), (1, 0))  # the class token is never masked
        with session.autocast():
            with torch.no_grad():
                whole = teacher.trunk.encode(large)
                targets = teacher.head(torch.cat([whole[:, 0], whole[mask]])).float()
            masked = student.trunk.encode(large, mask=mask)
            scores = student.head(torch.cat([masked[:, 0], student.trunk.encode(small)[:, 0], masked[mask]])).float()
        view_targets, patch_targets = targets.tensor_split([len(large)])
        view_scores, patch_scores = scores.tensor_split([len(large) + len(small)])
        return (
            view_loss(view_targets.chunk(LARGE_VIEWS), view_scores.chunk(len(views)), epoch=0)
            + patch_loss(patch_targets, patch_scores, grid_mask)
            + KOLEO_WEIGHT * sum(koleo_loss(features) for features in masked[:, 0].float().chunk(LARGE_VIEWS))
        )

    optimizer.register_step_post_hook(move_teacher)
    session.train(session.batches_of_files(lambda file: transform(read_with_pil(file))), loss_of, optimizer)


if __name__ == "__main__":
    main()
