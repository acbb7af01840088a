"""The losses that lightly has no one class for, put together from its parts or written from their papers' formulas."""

from collections.abc import Iterator
from typing import Any

import torch
from lightly import loss as lightly
from lightly.models.modules import NNMemoryBankModule
from loss_cases import Case, Outputs
from torch import Tensor
from torch.nn import functional

ROOM = 3  # for the masked patches of a view
DATA_SET_SIZE = 256  # as tests/model/losses_test.cpp has it


def units(*shape: int) -> Tensor:
    return functional.normalize(torch.randn(shape), dim=-1).double()


def scores_of(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    return functional.normalize(embeddings, dim=-1) @ prototypes.T


def sinkhorn(scores: Tensor, temperature: float) -> Tensor:
    masses = (scores / temperature).exp()
    for _ in range(3):
        masses = masses / masses.sum(0, keepdim=True)
        masses = masses / masses.sum(1, keepdim=True)
    return masses


def self_distillation(outputs: Outputs, keys: dict[str, Any], views: int) -> Case:
    images, width, count = outputs.images, outputs.width, 3 * outputs.width
    embeddings = outputs.views(2 + views)
    patches = [torch.stack(outputs.views(2 * ROOM), dim=1) for _ in range(2)]
    mask = (
        torch.arange(ROOM) < (torch.arange(2 * images) % (ROOM + 1))[:, None]
    )  # each image's first view, then its second
    weights = (mask / mask.sum(1, keepdim=True).clamp(min=1)).view(images, -1).double()
    heads = 2 if keys.get("separate_heads") else 1
    students, teachers = ([units(count, width) for _ in range(heads)] for _ in range(2))
    centers = {name: (torch.randn(count) / 20).double() for name in ("head.center", "head.patch_center")}
    of_views = lightly.DINOLoss(count, teacher_temp=0.04, warmup_teacher_temp_epochs=0)
    of_views.center = centers["head.center"].view(1, 1, -1).clone()
    of_patches = lightly.IBOTPatchLoss(count, teacher_temp=0.07 if keys["name"] == "ibot" else 0.04)
    of_patches.center.center = centers["head.patch_center"].view(1, -1).clone()
    is_balanced = keys.get("centering") == "sinkhorn"

    def loss(trained: list[Tensor]) -> Tensor:
        masked, *features = trained[views : views + 3]
        student = [scores_of(view, trained[views + 3]) for view in trained[:views]]
        teacher = torch.cat([scores_of(view, teachers[0]) for view in embeddings[:2]])
        teachers_patches = scores_of(patches[1][weights > 0], teachers[-1])
        if is_balanced:  # scores whose softmax is that distribution, once lightly has subtracted its centre
            teacher = sinkhorn(teacher, 0.04).log() * 0.04 + centers["head.center"]
            teachers_patches = sinkhorn(teachers_patches, 0.04).log() * 0.04 + centers["head.patch_center"]
        total = of_views(teacher.chunk(2), student, epoch=0)
        total = total + of_patches(teachers_patches, scores_of(masked[weights > 0], trained[-1]), mask[..., None])
        return total + (0.1 * sum(map(lightly.KoLeoLoss(), features)) if keys["name"] == "dinov2" else 0)

    def after() -> dict[str, Tensor]:
        moved = {"head.center": of_views.center.flatten(), "head.patch_center": of_patches.center.value.flatten()}
        return centers if is_balanced else moved

    return Case(
        keys | {"prototypes": count, "output_size": width},
        [*embeddings[2:], patches[0], *outputs.views(2)],
        loss,
        [*embeddings[:2], patches[1], weights],
        centers,
        after,
        students,
        teachers,
    )


def info_nce(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    scores = scores_of(queries, functional.normalize(keys)) / temperature
    return functional.cross_entropy(scores, torch.arange(len(scores)))


def moco_v3(outputs: Outputs) -> Case:
    views = outputs.views(4)
    return Case(
        {"name": "moco_v3"},
        views[:2],
        lambda q: 0.4 * (info_nce(q[0], views[3], 0.2) + info_nce(q[1], views[2], 0.2)),
        views[2:],
    )


def nnclr(outputs: Outputs) -> Case:
    views = outputs.views(4)
    queue = units(2 * outputs.images + 1, outputs.width)
    bank = NNMemoryBankModule(size=tuple(queue.shape))
    bank.bank = queue.clone()
    return Case(
        {"name": "nnclr", "queue_size": len(queue), "output_size": outputs.width},
        views[:2],
        lambda p: (info_nce(bank(views[2]), p[1], 0.2) + info_nce(bank(views[3]), p[0], 0.2)) / 2,
        views[2:],
        {"head.queue": queue},
        lambda: {"head.queue": torch.cat([functional.normalize(views[2]), queue])[: len(queue)]},
    )


def lejepa(outputs: Outputs) -> Case:
    directions = units(5, outputs.width)

    def loss(views: list[Tensor]) -> Tensor:
        embeddings = torch.stack(views)
        t = torch.linspace(-3, 3, 33, dtype=torch.float64)
        normal = (-t.square() / 2).exp()
        characteristic = torch.exp(1j * (embeddings @ directions.T)[..., None] * t).mean(1)
        sigreg = outputs.images * torch.trapezoid((characteristic - normal).abs().square() * normal, t).mean()
        return 0.02 * sigreg + 0.98 * (embeddings - embeddings[:2].mean(0)).square().mean()

    keys = {"name": "lejepa", "slices": len(directions), "output_size": outputs.width}
    return Case(keys, outputs.views(3), loss, before={"head.directions": directions})


def deepcluster_v2(outputs: Outputs) -> Case:
    views = outputs.views(2)
    centers = units(3, 5, outputs.width)
    remembered = units(outputs.images, outputs.width)
    remembered[0] = 0
    indices = torch.randperm(DATA_SET_SIZE)[: outputs.images]
    known = torch.cat([views[0][:1], remembered[1:]])
    memory = torch.zeros(DATA_SET_SIZE, outputs.width).double().index_copy(0, indices, functional.normalize(views[0]))

    def loss(trained: list[Tensor]) -> Tensor:
        terms = [
            functional.cross_entropy(scores_of(view, each) / 0.1, scores_of(known, each).argmax(1))
            for view in trained
            for each in centers
        ]
        return torch.stack(terms).mean()

    return Case(
        {"name": "deepcluster_v2", "prototypes": 5, "output_size": outputs.width},
        views,
        loss,
        [remembered, torch.stack([torch.zeros_like(indices), indices], dim=1)],
        {"head.centers": centers},
        lambda: {"head.memory": memory},
    )


def ijepa(outputs: Outputs) -> Case:
    predicted, tokens = (torch.stack(outputs.views(3), dim=1) for _ in range(2))
    target = functional.layer_norm(tokens, [outputs.width])
    return Case({"name": "ijepa"}, [predicted], lambda p: functional.smooth_l1_loss(p[0], target), [tokens])


def distill(outputs: Outputs) -> Case:
    student, teacher = (
        [outputs.views(1)[0], torch.stack(outputs.views(4), dim=1).unflatten(1, (2, 2))] for _ in range(2)
    )
    return Case(
        {"name": "distill", "patch_weight": 0.5},
        student,
        lambda s: functional.mse_loss(s[0], teacher[0]) + 0.5 * functional.mse_loss(s[1], teacher[1]),
        teacher,
    )


def supervised(outputs: Outputs) -> Case:
    labels = torch.arange(outputs.images) % outputs.width - 1

    def loss(views: list[Tensor]) -> Tensor:
        each = functional.cross_entropy(
            torch.cat(views), labels.repeat(2), ignore_index=-1, reduction="none", label_smoothing=0.1
        )
        return each.mean()

    return Case({"name": "supervised"}, outputs.views(2), loss, [labels])


def cases_for(outputs: Outputs) -> Iterator[tuple[str, Case]]:
    yield "dinov2", self_distillation(outputs, {"name": "dinov2"}, views=2)
    large = {"name": "dinov2", "separate_heads": True, "centering": "sinkhorn"}
    yield "dinov2_sinkhorn", self_distillation(outputs, large, views=4)
    yield "ibot", self_distillation(outputs, {"name": "ibot"}, views=3)
    for case in (moco_v3, nnclr, lejepa, deepcluster_v2, ijepa, distill, supervised):
        yield case.__name__, case(outputs)
