"""Measures how training scales over ranks, beside PyTorch's DDP, and the memory that sharding saves."""

import argparse
import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import BATCH, HERE, QUICK_START, WARM_STEPS, Bench, show

SHARDS = 4
LARGE_MODEL = "trunk={name: vit_base, widths: , patch_size: 7}"


def ours(bench: Bench, ranks: int) -> float:
    """Without loader threads, so that a lone rank has no use of the second core."""
    settings = f"train={{batch_size: {ranks * BATCH}, threads: 1}}"
    run = bench.train(WARM_STEPS + 50, "--ranks", str(ranks), "--set", settings, "--set", "data.workers=0")
    return run.images_per_second()


def ddp(images: str, ranks: int) -> float:
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [*launcher, str(HERE / "ddp_peer.py"), images]
    return float(subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout.split()[-2])


def scaling(bench: Bench, images: str) -> None:
    rounds = [(ours(bench, 1), ours(bench, 2), ddp(images, 1), ddp(images, 2)) for _ in range(bench.rounds)]
    for name, column in (("ssl-run", 0), ("DDP", 2)):
        show(f"{name}, one rank", [each[column] for each in rounds], "images/s", 0)
        show(f"{name}, two ranks", [each[column + 1] for each in rounds], "images/s", 0)
        show(f"{name}, two against one", [each[column + 1] / each[column] for each in rounds], "times")
    show("two ranks, ssl-run against DDP", [each[1] / each[3] for each in rounds], "times")


def highest_peak(bench: Bench, *flags: str) -> float:
    """In MB, of the rank with the most. The kernel keeps the peak, so polling misses only a rank's last moment."""
    peak = 0
    with tempfile.TemporaryDirectory(dir=bench.build) as out:
        settings = "train={batch_size: 8, max_steps: 2, threads: 1}"
        command = bench.command(str(QUICK_START), "--out", out, "--ranks", str(SHARDS), "--no-rehearsal", *flags)
        command += ["--set", LARGE_MODEL, "--set", settings, "--set", "eval=off"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
            while job.poll() is None:
                with contextlib.suppress(OSError):
                    for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
                        found = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
                        peak = max([peak, *map(int, found)])
                time.sleep(0.02)
            if job.returncode != 0:
                sys.exit(f"{shlex.join(command)} ended with {job.returncode}:\n{job.communicate()[1]}")
    return peak * 1024 / 1e6


def memory(bench: Bench) -> None:
    for name, flags in (("training", ("--without", "checkpoint,nan_check")), ("training and saving", ())):
        pairs = [
            [highest_peak(bench, *flags, "--set", f"train.parallel={mode}") for mode in ("replicate", "shard")]
            for _ in range(bench.rounds)
        ]
        show(f"{name}, replicated", [whole for whole, _ in pairs], "MB", 0)
        show(f"{name}, sharded", [part for _, part in pairs], "MB", 0)
        show(f"{name}, sharded against replicated", [part / whole for whole, part in pairs], "times")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--images", required=True, help=argparse.SUPPRESS)
    parser.add_argument("what", choices=("ranks", "shards"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    bench = Bench(arguments.build, arguments.rounds)
    if arguments.what == "ranks":
        scaling(bench, arguments.images)
    else:
        memory(bench)


if __name__ == "__main__":
    main()
