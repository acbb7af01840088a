"""The tuned quick start under PyTorch's DDP, for torchrun. --batch is that of all ranks together.

Embeddings are gathered with their gradients. BatchNorm is each rank's own: PyTorch cannot synchronise it on CPUs.
"""

import os

import torch
from torch import Tensor, distributed

from .harness import Session, Views
from .torch_quick_start import BATCH, batches_of, contrastive_loss, make_model, make_optimizer, read_images


def with_other_ranks(own: Tensor) -> Tensor:
    """Every rank finds the whole loss, so only its own rows need carry a gradient."""
    shares = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(shares, own.detach())
    shares[distributed.get_rank()] = own
    return torch.cat(shares, dim=1).flatten(0, 1)


def main() -> None:
    session = Session(__doc__, BATCH)
    torch.set_num_threads(1)
    if int(os.environ["WORLD_SIZE"]) > 1:  # a core each, as ssl-run's ranks have
        os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[int(os.environ["LOCAL_RANK"])]})
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    model = torch.nn.parallel.DistributedDataParallel(
        session.place(make_model()), broadcast_buffers=False, gradient_as_bucket_view=True
    )

    def loss_of(views: Views) -> Tensor:
        with session.autocast():
            embeddings = torch.stack([model(view) for view in views])
        return contrastive_loss(with_other_ranks(embeddings.float())) * ranks

    batches = batches_of(read_images(session.options.data)[rank::ranks], session.options.batch // ranks)
    session.train(batches, loss_of, make_optimizer(model))
    distributed.barrier()
    os._exit(0)  # in an ordinary exit, PyTorch 2.13's Gloo group now and then aborts the process


if __name__ == "__main__":
    main()
