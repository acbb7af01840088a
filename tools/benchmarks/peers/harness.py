"""What the training peers share: their options, their loader and their loop."""

import argparse
import ctypes
import itertools
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, RandomSampler

from .turns import Figures, serve, timed

TYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # of glibc's mallopt

Views = Sequence[Tensor]


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the kernel, and each step then pays to fault its tensors in again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)


def read_with_pil(file: Path) -> Image.Image:
    """As LightlyDataset does, which lightly 1.5.19 cannot import beside torchvision 0.28."""
    return Image.open(file).convert("RGB")


class Session:
    """One run of a peer, as its command line describes it."""

    def __init__(self, description: str | None, batch: int, keeps_memory: bool = True) -> None:
        cores = len(os.sched_getaffinity(0))
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path)
        parser.add_argument("--batch", type=int, default=batch)
        parser.add_argument("--warm", type=int, default=3, help="steps before those that are timed")
        parser.add_argument("--timed", type=int, default=12)
        parser.add_argument("--after", type=int, default=0, help="steps after them")
        parser.add_argument("--workers", type=int, default=min(cores, 32))
        parser.add_argument("--precision", choices=TYPES, default="bf16" if has_bf16 else "fp32")
        parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
        parser.add_argument("--keep-memory", action=argparse.BooleanOptionalAction, default=keeps_memory)
        parser.add_argument("--work", help="which model, for a peer that has several")
        parser.add_argument("--turns", action="store_true", help="train only when asked to, as turns.py describes")
        self.options = options = parser.parse_args()
        self.steps: int = options.warm + options.timed + options.after
        self.on_gpu: bool = options.device == "cuda"
        self.loaded = multiprocessing.Value("q", 0)
        self.start = (0.0, 0)  # the time, and the images loaded, when the timed steps began
        if options.keep_memory:
            keep_freed_memory()
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = True
        torch.manual_seed(0)

    def place(self, model: nn.Module) -> nn.Module:
        return model.to(self.options.device, memory_format=torch.channels_last)

    def wants_fused_attention(self) -> bool:
        """With AVX-512's bf16 alone, PyTorch's fused attention makes a step half as long again as plain products do."""
        return bool(self.on_gpu or self.options.precision == "fp32" or torch.cpu._is_amx_tile_supported())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.options.device, torch.bfloat16, enabled=self.options.precision == "bf16")

    def batches(self, images: int, views_of: Callable[[int], Views]) -> Iterator[Views]:
        """Without end, so the workers are never started again and never run dry.

        On a CPU each worker makes a part of each batch. One worker with a whole batch would hold up one thread of the
        model, and all its other threads would wait for that one.
        """
        options = self.options
        parts = options.workers if not self.on_gpu and options.workers and options.batch % options.workers == 0 else 1

        def gather(indices: list[int]) -> Views:
            rows = []
            for index in indices:
                rows.append(views_of(index))
                with self.loaded.get_lock():
                    self.loaded.value += 1
            form = {"dtype": TYPES[options.precision], "memory_format": torch.channels_last}
            return [torch.stack(view).to(**form) for view in zip(*rows, strict=True)]

        loader = DataLoader(
            range(images),
            options.batch // parts,
            sampler=RandomSampler(range(images), num_samples=sys.maxsize),
            num_workers=options.workers,
            collate_fn=gather,
            pin_memory=self.on_gpu,
        )
        pieces = iter(loader)
        while True:
            views = zip(*itertools.islice(pieces, parts), strict=True)
            yield [(torch.cat(view) if parts > 1 else view[0]).to(options.device, non_blocking=True) for view in views]

    def batches_of_files(self, views_of: Callable[[Path], Views]) -> Iterator[Views]:
        files = sorted(self.options.data.iterdir())
        return self.batches(len(files), lambda index: views_of(files[index]))

    def end_step(self, step: int) -> None:
        """Prints the two ends of the timed steps, for tools/bench to time, and the rate for a reader.

        It warns if the loader's lead has changed between them, since the rate is then not one that could last.
        """
        options = self.options
        if step not in (options.warm, options.warm + options.timed):
            return
        if self.on_gpu:
            torch.cuda.synchronize()
        if step == options.warm:
            self.start = time.perf_counter(), self.loaded.value
            print(f"step {step}/{self.steps}", flush=True)
            return
        seconds, loaded = time.perf_counter() - self.start[0], self.loaded.value - self.start[1]
        trained = options.batch * options.timed
        print(f"step {step}/{self.steps}  {trained / seconds:.1f} images/s", flush=True)
        if self.loaded.value and abs(loaded / trained - 1) > 0.05:
            print(f"warning: {Path(sys.argv[0]).stem} loaded {loaded} images while it trained on {trained}", flush=True)

    def train(self, batches: Iterable[Views], loss_of: Callable[[Views], Tensor], optimizer: Optimizer) -> None:
        def update(views: Views) -> None:
            loss_of(views).backward()
            optimizer.step()
            optimizer.zero_grad()

        if self.options.turns:
            self.take_turns(iter(batches), update)
            return
        for step, views in enumerate(itertools.islice(batches, self.steps), 1):
            update(views)
            self.end_step(step)

    def take_turns(self, batches: Iterator[Views], update: Callable[[Views], None]) -> None:
        """The mode `loader` trains on the loader's batches, and `resident` on one that stays on the device.

        The workers run only while the loader is timed, so they build up no lead. They finish their batches together,
        so a turn takes as many from each.
        """
        resident = next(batches)
        workers = multiprocessing.active_children()
        period = max(1, len(workers))

        def tell_workers(number: int) -> None:
            for worker in workers:
                if worker.pid:
                    os.kill(worker.pid, number)

        def turn(mode: str, seconds: float) -> Figures:
            for _ in range(2):
                update(resident)
            if mode == "resident":
                return timed(lambda: update(resident), self.options.batch, seconds)
            if self.on_gpu:
                torch.cuda.synchronize()
            tell_workers(signal.SIGCONT)
            try:
                return timed(lambda: update(next(batches)), self.options.batch, seconds, period)
            finally:
                tell_workers(signal.SIGSTOP)

        tell_workers(signal.SIGSTOP)
        try:
            serve(turn)
        finally:
            tell_workers(signal.SIGCONT)
