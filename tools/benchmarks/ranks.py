"""How training scales over ranks, beside PyTorch's DDP, and the memory that sharding saves."""

import dataclasses
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measure import QUICK_START, Bench, cost_of, cpu_precision, heading, ratios, sets, show, watch_ours, watch_peer
from races import QUICK_START_WINDOW

SHARDS = 4
STEPS_FOR_THE_SLOWER = 20  # that an unconnected run adds, so that the other is not timed on an idle machine
LARGE_MODEL = "trunk={name: vit_base, widths: , patch_size: 7}"


def ours(bench: Bench, ranks: int, after: int = QUICK_START_WINDOW.after) -> float:
    """Without loader threads, so that a lone rank makes its views on its own core."""
    window = dataclasses.replace(QUICK_START_WINDOW, batch=ranks * QUICK_START_WINDOW.batch, after=after)
    flags = ["--ranks", str(ranks), *sets("train.threads=1", "data.workers=0", "train.device=cpu")]
    return watch_ours(bench, QUICK_START, window, cpu_precision(), *flags).images_per_second


def unconnected(bench: Bench) -> float:
    """Two lone ranks at once, on a core each. Ranks that must keep in step can at best both go at the slower's pace."""

    def on_core(core: int) -> float:
        os.sched_setaffinity(0, {core})  # of this thread, and so of the process that it starts
        scratch = bench.scratch / f"core{core}"
        scratch.mkdir(exist_ok=True)
        return ours(dataclasses.replace(bench, scratch=scratch), 1, after=STEPS_FOR_THE_SLOWER)

    with ThreadPoolExecutor() as pool:
        return 2 * min(pool.map(on_core, sorted(os.sched_getaffinity(0))[:2]))


def ddp(bench: Bench, ranks: int) -> float:
    window = dataclasses.replace(QUICK_START_WINDOW, batch=ranks * QUICK_START_WINDOW.batch)
    launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return watch_peer("torch_ddp", bench.fashion_mnist, window, cpu_precision(), launcher=launcher).images_per_second


def aloud(name: str, ranks: int, run: Callable[[], float]) -> float:
    """The medians come many minutes later, and hide whether the machine's speed drifted."""
    rate = run()
    print(f"  {name} on {ranks}: {rate:.0f} images/s", file=sys.stderr)
    return rate


def speed(bench: Bench) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("error: this process may use 1 core, expected one for each of 2 ranks\n  fix: give it more cores")
    heading("The quick start on ranks of one thread")
    sides = {"ssl-run": ours, "DDP": ddp}
    runs = {("unconnected", 2): partial(unconnected, bench)}
    runs |= {(name, ranks): partial(sides[name], bench, ranks) for name in sides for ranks in (1, 2)}
    rates = bench.in_turns({side: partial(aloud, *side, run) for side, run in runs.items()})
    for name in sides:
        show(f"{name}, one rank", rates[name, 1], "images/s", 0)
        show(f"{name}, two ranks", rates[name, 2], "images/s", 0)
        show(f"{name}, two against one", ratios(rates[name, 2], rates[name, 1]), "times")
    show("two ranks, ssl-run against DDP", ratios(rates["ssl-run", 2], rates["DDP", 2]), "times")
    show("two unconnected runs against one", ratios(rates["unconnected", 2], rates["ssl-run", 1]), "times")


def memory(bench: Bench) -> None:
    def highest_peak(mode: str, *flags: str) -> float:
        settings = sets(LARGE_MODEL, f"train={{batch_size: 8, threads: 1, device: cpu, parallel: {mode}}}")
        return cost_of(bench.training(QUICK_START, 2, "--ranks", str(SHARDS), "--no-rehearsal", *settings, *flags))[1]

    heading(f"Peak memory of the largest of {SHARDS} ranks")
    for name, flags in (("training", ("--without", "checkpoint,nan_check")), ("training and saving", ())):
        peaks = bench.in_turns({mode: partial(highest_peak, mode, *flags) for mode in ("replicate", "shard")})
        show(f"{name}, replicated", peaks["replicate"], "MB", 0)
        show(f"{name}, sharded", peaks["shard"], "MB", 0)
        show(f"{name}, sharded against replicated", ratios(peaks["shard"], peaks["replicate"]), "times")
