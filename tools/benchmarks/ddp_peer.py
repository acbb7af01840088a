"""The workload of peer.py under PyTorch's DDP, for torchrun. Prints images/s over all ranks.

Embeddings are gathered with their gradients. BatchNorm is each rank's own: PyTorch cannot synchronise it on CPUs.
"""

import sys
import time
from pathlib import Path

import torch
from peer import BATCH, TIMED_STEPS, WARM_STEPS, contrastive_loss, make_model, make_views, read_images
from torch import Tensor, distributed


def with_other_ranks(own: Tensor) -> Tensor:
    """Every rank finds the whole loss, so only its own rows need carry a gradient."""
    shares = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(shares, own.detach())
    shares[distributed.get_rank()] = own
    return torch.cat(shares, dim=1).flatten(0, 1)


def main() -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    images = read_images(Path(sys.argv[1]))[rank::ranks]
    model = torch.nn.parallel.DistributedDataParallel(
        make_model(), broadcast_buffers=False, gradient_as_bucket_view=True
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=1e-2, fused=True)
    start = 0.0
    for step in range(WARM_STEPS + TIMED_STEPS):
        if step == WARM_STEPS:
            start = time.perf_counter()
        batch = images[step * BATCH : (step + 1) * BATCH]
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            embeddings = torch.stack([model(make_views(batch)) for _ in range(2)]).float()
        (contrastive_loss(with_other_ranks(embeddings)) * ranks).backward()
        optimizer.step()
        optimizer.zero_grad()
    if rank == 0:
        print(f"{ranks * BATCH * TIMED_STEPS / (time.perf_counter() - start):.0f} images/s")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
