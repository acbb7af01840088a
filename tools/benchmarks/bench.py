"""Measures ssl-run on the quick start. Runs that are compared take turns; a figure is a median, with its range."""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
QUICK_START = HERE.parent.parent / "configs" / "quickstart.yaml"
BATCH = 256
WARM_STEPS = 10
SAVE_EVERY = 50
STEPS_A_SAVE_CAN_SLOW = 3
FURTHER_HOOKS = (
    "collapse_check,early_stop,ema,freeze,grad_clip,model_summary,"
    "plateau,report,rollback,schedule,tensorboard,time_limit"
)


@dataclass
class Run:
    step_seconds: list[float]
    hook_seconds: float

    def images_per_second(self) -> float:
        return BATCH / statistics.mean(self.step_seconds[WARM_STEPS:])


@dataclass
class Bench:
    build: Path
    rounds: int

    def command(self, *words: str) -> list[str]:
        return [str(self.build / "bin" / "ssl-run"), *words]

    def train(self, steps: int, *flags: str) -> Run:
        with tempfile.TemporaryDirectory(dir=self.build) as out:
            length = ("--set", f"train.max_steps={steps}", "--set", "eval=off")
            seconds_of(self.command(str(QUICK_START), "--out", out, *length, *flags))
            lines = (Path(out) / "metrics.jsonl").read_text().splitlines()
            summary = json.loads((Path(out) / "summary.json").read_text())
        step_seconds = [BATCH / json.loads(line)["images_per_s"] for line in lines]
        return Run(step_seconds, sum(hook["seconds"] for hook in summary["hooks"].values()))


def seconds_of(command: Sequence[str], status: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != status:
        sys.exit(f"{shlex.join(command)} ended with {done.returncode}, expected {status}:\n{done.stderr}")
    return time.perf_counter() - start


def show(name: str, values: Sequence[float], unit: str, digits: int = 2) -> None:
    low, middle, high = (f"{value:.{digits}f}" for value in (min(values), statistics.median(values), max(values)))
    print(f"{name:<58}{middle:>8} {unit:<9}({low} to {high})", flush=True)


def speed(bench: Bench, peer: list[str]) -> None:
    ours, theirs = [], []
    for _ in range(bench.rounds):
        ours.append(bench.train(WARM_STEPS + 50).images_per_second())
        theirs.append(float(subprocess.run(peer, capture_output=True, text=True, check=True).stdout.split()[-2]))
    show("ssl-run, with its five default hooks", ours, "images/s", 0)
    show("the peer", theirs, "images/s", 0)
    show("ratio", [mine / other for mine, other in zip(ours, theirs, strict=True)], "times")


def cost_of_saving(run: Run) -> float:
    """By how much the steps after each save outlast the others: the copy, and the writer's share of the cores."""
    slowed: list[float] = []
    others: list[float] = []
    for step, seconds in list(enumerate(run.step_seconds))[WARM_STEPS:]:
        (slowed if step % SAVE_EVERY < STEPS_A_SAVE_CAN_SLOW else others).append(seconds)
    return 100 * (statistics.mean(slowed) / statistics.mean(others) - 1) * STEPS_A_SAVE_CAN_SLOW / SAVE_EVERY


def hooks(bench: Bench) -> None:
    steps = 3 * SAVE_EVERY + STEPS_A_SAVE_CAN_SLOW
    saving = ("--set", f"plugins.checkpoint.every_steps={SAVE_EVERY}")
    # A frozen trunk would make the steps shorter.
    further = ("--plugins", FURTHER_HOOKS, "--set", "plugins.freeze.until_step=1")
    pairs = [(bench.train(steps, *saving), bench.train(steps, *saving, *further)) for _ in range(bench.rounds)]
    few, many = zip(*pairs, strict=True)
    show(f"saving every {SAVE_EVERY} steps", [cost_of_saving(run) for run in few], "%")
    for name, runs in (("the five default hooks", few), ("all stock hooks but profile", many)):
        show(f"time in {name}", [100 * run.hook_seconds / sum(run.step_seconds) for run in runs], "%")
    slowdowns = [100 * (plain.images_per_second() / loaded.images_per_second() - 1) for plain, loaded in pairs]
    show("whole runs with all of them, against runs with five", slowdowns, "%")


def start_up(bench: Bench) -> None:
    def milliseconds(command: list[str], status: int) -> list[float]:
        return [1000 * seconds_of(command, status) for _ in range(4 * bench.rounds)]

    refused = bench.command(str(QUICK_START), "--without", "checkpoint")
    show("refusing a run without checkpoint_model", milliseconds(refused, 2), "ms", 0)
    with tempfile.TemporaryDirectory() as folder:
        # Files of their own, so that each is opened, read and hashed.
        stock = (bench.build / "lib/sslrun/plugins/lr_schedule.so").read_bytes()
        files = {f"hook{number}": Path(folder) / f"hook{number}.so" for number in range(100)}
        for file in files.values():
            file.write_bytes(stock)
        plugins = json.dumps({name: {"use": str(file)} for name, file in files.items()})
        check = bench.command("check", str(QUICK_START), "--out", folder, "--set", f"plugins={plugins}")
        show("check with 100 further hooks", milliseconds(check, 0), "ms", 0)
    show("what the rehearsal adds", [rehearsal_cost(bench) for _ in range(bench.rounds)], "s")


def rehearsal_cost(bench: Bench) -> float:
    def until_training(*flags: str) -> float:
        with tempfile.TemporaryDirectory(dir=bench.build) as out:
            start = time.perf_counter()
            command = bench.command(str(QUICK_START), "--out", out, *flags)
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                if not any(" step 1/" in line for line in process.stderr or ()):
                    sys.exit(f"{shlex.join(command)} never made its first step")
                seconds = time.perf_counter() - start
                process.kill()
        return seconds

    return until_training() - until_training("--no-rehearsal")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--images", required=True, help=argparse.SUPPRESS)
    parser.add_argument("what", choices=("speed", "hooks", "start-up", "dispatch"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer", help="for speed: another command, whose output ends in 'N images/s'")
    arguments = parser.parse_args()

    bench = Bench(arguments.build, arguments.rounds)
    if arguments.what == "speed":
        own_peer = [sys.executable, str(HERE / "peer.py"), arguments.images]
        speed(bench, shlex.split(arguments.peer) if arguments.peer else own_peer)
    elif arguments.what == "hooks":
        hooks(bench)
    elif arguments.what == "start-up":
        start_up(bench)
    else:
        subprocess.run([bench.build / "tools/benchmarks/dispatch_benchmark"], check=True)


if __name__ == "__main__":
    main()
