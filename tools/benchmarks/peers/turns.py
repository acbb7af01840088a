"""Lets many peers stay warm on one GPU, each of them idle and with its activations freed until it is asked to train.

A request is a line 'MODE SECONDS' on stdin. The answer is a line 'turn JSON' on stdout, with the figures or an `error`.
"""

import gc
import json
import sys
import time
import traceback
from collections.abc import Callable

import torch

Figures = dict[str, float]


def wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def timed(step: Callable[[], object], batch: int, seconds: float, period: int = 1) -> Figures:
    """Makes a multiple of `period` steps, for at least so many seconds.

    It stays at most two periods ahead of the GPU. That keeps the GPU busy, and the turn near its length.
    """
    on_gpu = torch.cuda.is_initialized()
    wait_for_gpu()
    ends: list[torch.cuda.Event] = []
    steps, start = 0, time.perf_counter()
    while steps == 0 or time.perf_counter() - start < seconds:
        for _ in range(period):
            step()
        steps += period
        if on_gpu:
            ends.append(torch.cuda.current_stream().record_event())
            if len(ends) > 2:
                ends.pop(0).synchronize()
    wait_for_gpu()
    rate = batch * steps / (time.perf_counter() - start)
    return {"images_per_s": rate, "peak_memory": torch.cuda.max_memory_allocated() if on_gpu else 0}


def serve(turn: Callable[[str, float], Figures]) -> None:
    gc.freeze()  # so that collecting after a turn takes no time
    for line in sys.stdin:
        mode, seconds = line.split()
        if torch.cuda.is_initialized():
            torch.cuda.reset_peak_memory_stats()
        try:
            answer = json.dumps(turn(mode, float(seconds)))
        except Exception:
            answer = json.dumps({"error": traceback.format_exc(limit=-3)[-1200:]})
        gc.collect()
        gc.freeze()
        torch.cuda.empty_cache()
        print(f"\nturn {answer}", flush=True)
