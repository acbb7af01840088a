"""Training steps in plain PyTorch, on a batch that is already on the GPU: its speed if loading were free.

It takes turns, as turns.py describes. The mode `eager` launches each kernel, `graph` replays the step as one CUDA
graph, and `compile` does so with torch.compile's kernels. A CPU only tries this code: nothing is captured or generated.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import timm
import torch
import torchvision
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from .turns import Figures, serve, timed

PROTOTYPES = 65536
PATCHES, SEEN_PATCHES = 196, 49

Forward = Callable[..., Tensor]


@dataclass(frozen=True)
class Work:
    model: nn.Module  # what the optimizer trains
    forward: Forward  # what torch.compile gets
    loss: Callable[[Forward], Tensor]  # given that, compiled or not
    after_update: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Place:
    device: str
    batch: int

    def images(self, views: int, size: int) -> Tensor:
        kind = torch.bfloat16 if self.device == "cuda" else torch.float32
        return torch.randn(views * self.batch, 3, size, size, dtype=kind).contiguous(memory_format=torch.channels_last)

    def autocast(self) -> torch.autocast:
        """A graph cannot keep autocast's cache."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda", cache_enabled=False)


def simclr(name: str, size: int, output: int, place: Place) -> Work:
    model = torchvision.models.get_model(name)
    if size == 32:
        model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    model.fc = nn.Sequential(
        nn.Linear(model.fc.in_features, 2048, bias=False),
        nn.BatchNorm1d(2048),
        nn.ReLU(inplace=True),
        nn.Linear(2048, output, bias=False),
        nn.BatchNorm1d(output),
    )
    model.to(memory_format=torch.channels_last)
    views = [place.images(1, size) for _ in range(2)]
    positives, diagonal = torch.arange(2 * place.batch).roll(place.batch), torch.eye(2 * place.batch, dtype=torch.bool)

    def loss(forward: Forward) -> Tensor:
        with place.autocast():
            embeddings = torch.cat([forward(view) for view in views])
        units = functional.normalize(embeddings.float())
        return functional.cross_entropy((units @ units.T / 0.1).masked_fill(diagonal, -torch.inf), positives)

    return Work(model, model, loss)


def dino_network() -> nn.Module:
    network = nn.Module()
    network.trunk = timm.create_model("vit_small_patch16_224", num_classes=0, dynamic_img_size=True)
    network.head = nn.Sequential(
        nn.Linear(384, 2048), nn.GELU(), nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, 256)
    )
    network.prototypes = nn.Parameter(torch.randn(PROTOTYPES, 256))
    return network


def dino(place: Place) -> Work:
    student, teacher, centre = dino_network(), dino_network().requires_grad_(False), torch.zeros(PROTOTYPES)
    large, small, batch = place.images(2, 224), place.images(6, 96), place.batch

    def scores_of(network: nn.Module, *crops: Tensor) -> Tensor:
        with place.autocast():
            embeddings = network.head(torch.cat([network.trunk(crop) for crop in crops]))
            return functional.linear(functional.normalize(embeddings), functional.normalize(network.prototypes)).float()

    def objective(centre: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            taught = scores_of(teacher, large)
        targets = ((taught - centre) / 0.04).softmax(1).view(2, batch, -1)
        logs = (scores_of(student, large, small) / 0.1).log_softmax(1).view(8, batch, -1)
        all_pairs, same_view = (targets.sum(0) * logs.sum(0)).sum(), (targets * logs[:2]).sum()
        return (same_view - all_pairs) / (14 * batch), taught.mean(0)

    def loss(forward: Forward) -> Tensor:
        value, mean = forward(centre.clone())  # the compiled backward pass reads it again
        centre.copy_(centre.lerp(mean, 0.1))
        return value

    def move_teacher() -> None:
        with torch.no_grad():
            torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), 0.004)

    return Work(student, objective, loss, move_teacher)


def mae(place: Place) -> Work:
    trunk = timm.create_model("vit_base_patch16_224", num_classes=0)
    embed, predict = nn.Linear(768, 512), nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 768))
    decoder = nn.Sequential(*(Block(512, 16, qkv_bias=True) for _ in range(8)))
    model = nn.ModuleList([trunk, embed, decoder, predict])
    model.mask_token = nn.Parameter(torch.zeros(1, 1, 512))
    positions, rows, images = torch.randn(1 + PATCHES, 512), torch.arange(place.batch)[:, None], place.images(1, 224)

    def objective(order: Tensor) -> Tensor:
        tokens = trunk._pos_embed(trunk.patch_embed(images))
        seen = torch.cat([tokens[:, :1], tokens[rows, order[:, :SEEN_PATCHES] + 1]], 1)
        blanks = model.mask_token.expand(place.batch, PATCHES - SEEN_PATCHES, -1)
        tokens = torch.cat([embed(trunk.norm(trunk.blocks(seen))), blanks], 1)
        pixels = predict(decoder(tokens + positions[functional.pad(order + 1, (1, 0))])[:, 1 + SEEN_PATCHES :])
        patches = images.reshape(-1, 3, 14, 16, 14, 16).permute(0, 2, 4, 3, 5, 1).reshape(-1, PATCHES, 768)
        targets = functional.layer_norm(patches[rows, order[:, SEEN_PATCHES:]].float(), (768,))
        return functional.mse_loss(pixels.float(), targets)

    def loss(forward: Forward) -> Tensor:
        with place.autocast():
            return forward(torch.rand(place.batch, PATCHES, device=place.device).argsort(1))

    return Work(model, objective, loss)


WORKS: dict[str, Callable[[Place], Work]] = {
    "small": partial(simclr, "resnet18", 32, 256),
    "resnet50": partial(simclr, "resnet50", 224, 128),
    "dino": dino,
    "mae": mae,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", choices=WORKS, required=True)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    torch.backends.cudnn.benchmark = True
    if on_gpu:
        torch.cuda.set_stream(torch.cuda.Stream())  # the default one cannot be captured
    with torch.device(options.device):
        work = WORKS[options.work](Place(options.device, options.batch))
    compiled = torch.compile(work.forward, backend="inductor" if on_gpu else "eager")
    optimizer = torch.optim.AdamW(work.model.parameters(), lr=1e-4, fused=True)

    def step(forward: Forward) -> None:
        work.loss(forward).backward()
        optimizer.step()
        optimizer.zero_grad()
        work.after_update()

    def turn(mode: str, seconds: float) -> Figures:
        run: Callable[[], object] = partial(step, compiled if mode == "compile" else work.forward)
        captures = on_gpu and mode != "eager"
        optimizer.param_groups[0]["capturable"] = captures
        for _ in range(2):
            run()
        if captures:
            # Anew for each turn, since a graph holds its activations' memory.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                run()
            run = graph.replay
            run()
        return timed(run, options.batch, seconds)

    serve(turn)


if __name__ == "__main__":
    main()
