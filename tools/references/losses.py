"""Each method's loss and gradient by lightly, in float64, on outputs that are exact in float32."""

import json
from collections.abc import Iterator

import composed_losses
import torch
from lightly import loss as lightly
from lightly.models.utils import normalize_mean_var
from loss_cases import Case, Outputs, as_bytes
from torch import Tensor
from torch.nn import functional


def simclr(outputs: Outputs) -> Case:
    return Case({"name": "simclr", "temperature": 0.1}, outputs.views(2), lambda z: lightly.NTXentLoss(0.1)(*z))


def moco(outputs: Outputs, symmetric: bool) -> Case:
    count, size = 2 if symmetric else 1, 3 * outputs.images + 1
    views = outputs.views(2 * count)
    keys = views[count:]
    queue = functional.normalize(torch.randn(size, outputs.width)).double()

    def one_way(query: Tensor, key: Tensor) -> Tensor:
        criterion = lightly.NTXentLoss(0.2, memory_bank_size=(size, outputs.width))
        criterion.memory_bank.bank = queue.clone()
        return criterion(query, key)

    return Case(
        {"name": "moco", "temperature": 0.2, "queue_size": size, "output_size": outputs.width, "symmetric": symmetric},
        views[:count],
        lambda queries: torch.stack([one_way(*pair) for pair in zip(queries, keys[::-1], strict=True)]).mean(),
        keys,
        {"head.queue": queue},
    )


def predicting(name: str, outputs: Outputs) -> Case:
    views = outputs.views(4)
    criterion = lightly.NegativeCosineSimilarity()
    return Case(
        {"name": name}, views[:2], lambda p: (criterion(p[0], views[3]) + criterion(p[1], views[2])) / 2, views[2:]
    )


def swav(outputs: Outputs, views: int) -> Case:
    scores = outputs.cosines(views, 3 * outputs.width)
    return Case({"name": "swav"}, scores, lambda s: lightly.SwaVLoss()(s[:2], s[2:]))


def swav_with_queue(outputs: Outputs) -> Case:
    *scores, first, second = outputs.cosines(5, 3 * outputs.width)
    return Case(
        {"name": "swav", "queue_size": outputs.images, "output_size": outputs.width},
        scores,
        lambda s: lightly.SwaVLoss()(s[:2], s[2:], [first, second]),
        [torch.stack(outputs.views(2), dim=1)],
        {"head.updates": torch.tensor(1)},
        shared_fixed=[torch.stack([first, second], dim=1)],
    )


def dino(outputs: Outputs, views: int) -> Case:
    prototypes = 3 * outputs.width
    scores = outputs.cosines(2 + views, prototypes)
    center = (torch.randn(prototypes) / 20).double()
    criterion = lightly.DINOLoss(prototypes, teacher_temp=0.04, warmup_teacher_temp_epochs=0)
    criterion.center = center.view(1, 1, -1).clone()
    return Case(
        {"name": "dino", "prototypes": prototypes},
        scores[2:],
        lambda student: criterion(scores[:2], student, epoch=0),
        scores[:2],
        {"head.center": center},
        lambda: {"head.center": criterion.center.flatten()},
    )


def barlow_twins(outputs: Outputs) -> Case:
    """The paper's formula. lightly standardises the two views together, and the paper each by itself."""

    def loss(views: list[Tensor]) -> Tensor:
        a, b = (functional.batch_norm(view, None, None, training=True) for view in views)
        errors = (a.T @ b / outputs.images - torch.eye(outputs.width)).square()
        return errors.trace() + 0.005 * (errors.sum() - errors.trace())

    return Case({"name": "barlow_twins"}, outputs.views(2), loss)


def vicreg(outputs: Outputs) -> Case:
    return Case({"name": "vicreg"}, outputs.views(2), lambda z: lightly.VICRegLoss()(*z))


def mae(outputs: Outputs, normalize: bool) -> Case:
    views = outputs.views(6)
    painted, patches = torch.stack(views[:3], dim=1), torch.stack(views[3:], dim=1)
    target = normalize_mean_var(patches) if normalize else patches
    return Case(
        {"name": "mae", "normalize_pixels": normalize}, [painted], lambda p: functional.mse_loss(*p, target), [patches]
    )


def cases_for(outputs: Outputs) -> Iterator[tuple[str, Case]]:
    yield "simclr", simclr(outputs)
    yield "moco", moco(outputs, symmetric=True)
    yield "moco_one_way", moco(outputs, symmetric=False)
    yield "byol", predicting("byol", outputs)
    yield "simsiam", predicting("simsiam", outputs)
    yield "swav", swav(outputs, views=2)
    yield "swav_multi_crop", swav(outputs, views=5)
    yield "swav_queue", swav_with_queue(outputs)
    yield "dino", dino(outputs, views=2)
    yield "dino_multi_crop", dino(outputs, views=5)
    yield "barlow_twins", barlow_twins(outputs)
    yield "vicreg", vicreg(outputs)
    yield "mae", mae(outputs, normalize=True)
    yield "mae_raw_pixels", mae(outputs, normalize=False)


def loss_references(kinds: dict[str, Outputs]) -> dict[str, Tensor]:
    """Under the names that tests/model/losses_test.cpp reads."""
    torch.manual_seed(0)
    tensors: dict[str, Tensor] = {}
    for kind, outputs in kinds.items():
        for name, case in [*cases_for(outputs), *composed_losses.cases_for(outputs)]:
            trained = [output.clone().requires_grad_() for output in case.trained + case.shared_trained]
            loss = case.loss(trained)
            gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
            values = {"loss": loss, "gradients": torch.cat([gradient.flatten() for gradient in gradients])}
            for group in ("trained", "fixed", "shared_trained", "shared_fixed"):
                values |= {f"{group}/{place}": output for place, output in enumerate(getattr(case, group))}
            values |= {f"before/{buffer}": value for buffer, value in case.before.items()}
            values |= {f"after/{buffer}": value for buffer, value in case.after().items()}
            prefix = f"losses/{name}.{kind}/"
            tensors |= {prefix + key: value.detach().float().contiguous() for key, value in values.items()}
            tensors[prefix + "config"] = as_bytes(json.dumps({"method": case.method}).encode())
    return tensors
