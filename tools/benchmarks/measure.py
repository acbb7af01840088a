"""How every benchmark starts processes, times them, finds their memory, and prints a figure."""

import contextlib
import json
import os
import platform
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CONFIGS = HERE / "configs"
QUICK_START = ROOT / "configs" / "quickstart.yaml"
SECONDS_BETWEEN_SAMPLES = 0.05

Command = Sequence[str | Path]
Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Window:
    """The steps that are timed. Those before them fill caches and queues, and those after keep the loader at work."""

    batch: int
    warm: int
    timed: int
    after: int

    @property
    def steps(self) -> int:
        return self.warm + self.timed + self.after


@dataclass(frozen=True)
class Reading:
    images_per_second: float
    peak_megabytes: float | None = None


@dataclass(frozen=True)
class Bench:
    build: Path
    fashion_mnist: Path  # the file of its training images
    scratch: Path
    rounds: int

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def command(self, *words: str | Path) -> Command:
        return [self.build / "bin" / "ssl-run", *words]

    def stock_hook(self, name: str) -> Path:
        return self.build / "lib/sslrun/plugins" / f"{name}.so"

    def config(self, base: Path, **sections: object) -> Path:
        """A file that lays those sections over another. It lasts until the next call."""
        file = self.scratch / "config.yaml"
        file.write_text(json.dumps({"extends": str(base), **sections}))
        return file

    def empty_out(self) -> Path:
        shutil.rmtree(self.out, ignore_errors=True)
        return self.out

    def training(self, config: Path, steps: int, *flags: str) -> Command:
        """The command of a run without evaluation. What the last run left in `out` is deleted."""
        return self.command(config, "--out", self.empty_out(), *sets(f"train.max_steps={steps}", "eval=off"), *flags)

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.out / "summary.json").read_text()))

    def in_turns(self, sides: Mapping[Key, Callable[[], Result]]) -> dict[Key, list[Result]]:
        """Each side's result in each round. Every other round runs backwards, so that a drift favours no side."""
        results: dict[Key, list[Result]] = {side: [] for side in sides}
        for number in range(self.rounds):
            for side in list(sides)[:: -1 if number % 2 else 1]:
                results[side].append(sides[side]())
        return results


def sets(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def describe_cpu(field: str) -> str:
    found = re.search(rf"^{field}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def cpu_precision() -> str:
    """Without instructions for bf16, it is far slower than fp32."""
    return "bf16" if "avx512_bf16" in describe_cpu("flags").split() else "fp32"


def widest_instructions() -> str:
    flags = describe_cpu("flags").split()
    return next((flag for flag in ("amx_bf16", "avx512_bf16", "avx512f", "avx2") if flag in flags), "")


def machine() -> str:
    name = describe_cpu("model name") or platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {' with '.join(filter(None, [name, widest_instructions()]))}"


def fail(command: Command, what: str, output: str) -> NoReturn:
    sys.exit(f"error: {shlex.join(map(str, command))} {what}\n{output}")


def output_of(command: Command, status: int = 0) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        fail(command, "could not be started", error.strerror or "")
    if done.returncode != status:
        fail(command, f"ended with {done.returncode}, expected {status}", done.stderr)
    return done.stdout


def seconds_of(command: Command, status: int = 0) -> float:
    start = time.perf_counter()
    output_of(command, status)
    return time.perf_counter() - start


def cost_of(command: Command) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of its largest process, as the kernel has kept them.

    A child inherits its parent's peak, so a small process starts it.
    """
    starter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6);"
        "sys.exit(status)"
    )
    seconds, megabytes = map(float, output_of([sys.executable, "-S", "-c", starter, *command]).split())
    return seconds, megabytes


def rate_printed_by(command: Command) -> float:
    """For a program that times itself: the last 'N images/s' of its output."""
    output = output_of(command)
    rates = re.findall(r"(\d+(?:\.\d+)?) images/s", output)
    return float(rates[-1]) if rates else fail(command, "printed no 'N images/s'", output)


def start(command: Command) -> "subprocess.Popen[str]":
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def steps_of(process: "subprocess.Popen[str]", lines: list[str]) -> Iterator[int]:
    """The N of each 'step N/M' as soon as it is printed. All that is printed is added to `lines`."""
    for line in process.stdout or ():
        lines.append(line)
        if found := re.search(r"\bstep (\d+)/\d+", line):
            yield int(found[1])


def seconds_until_first_step(command: Command) -> float:
    launch = time.perf_counter()
    lines: list[str] = []
    with start(command) as process:
        if 1 not in steps_of(process, lines):
            fail(command, "never made its first step", "".join(lines))
        seconds = time.perf_counter() - launch
        process.kill()
    return seconds


class MemorySampler(threading.Thread):
    """Finds the peak of a process and its descendants together, as PSS, in which a page that they share counts once.

    To read that, the kernel walks all their page tables. So it can be paused while they are timed.
    """

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.pid = pid
        self.peak_bytes = 0
        self.is_paused = False
        self.ended = threading.Event()

    def run(self) -> None:
        import psutil

        while not self.ended.wait(SECONDS_BETWEEN_SAMPLES):
            if self.is_paused:
                continue
            # When one of them ends during a sample, the shares of the others change, and the sample is dropped.
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(self.pid)
                family = [parent, *parent.children(recursive=True)]
                self.peak_bytes = max(self.peak_bytes, sum(each.memory_full_info().pss for each in family))


def watch(command: Command, window: Window) -> Reading:
    """Times a trainer from outside, so that one clock serves all sides. It must print the window's two ends."""
    first, last = window.warm, window.warm + window.timed
    moments: dict[int, float] = {}
    lines: list[str] = []
    with start(command) as process:
        memory = MemorySampler(process.pid)
        memory.start()
        for step in steps_of(process, lines):
            moments[step] = time.perf_counter()
            memory.is_paused = first <= step < last
        memory.ended.set()
        memory.join()
    if process.returncode != 0:
        fail(command, f"ended with {process.returncode}, expected 0", "".join(lines))
    if not {first, last} <= moments.keys():
        fail(command, f"did not print the steps {first} and {last}", "".join(lines))
    sys.stderr.writelines(line for line in lines if line.startswith("warning: "))
    return Reading(window.batch * window.timed / (moments[last] - moments[first]), memory.peak_bytes / 1e6)


def watch_ours(bench: Bench, config: Path, window: Window, precision: str, *flags: str) -> Reading:
    settings = sets(f"train.batch_size={window.batch}", f"train.precision={precision}")
    every_step = sets("plugins.progress.every_seconds=0")
    return watch(bench.training(config, window.steps, *settings, *every_step, *flags), window)


def peer(module: str, *words: str | Path, launcher: Command = ()) -> Command:
    return ["env", f"PYTHONPATH={HERE}", sys.executable, *launcher, "-m", f"peers.{module}", *words]


def watch_peer(module: str, data: Path, window: Window, precision: str, *flags: str, launcher: Command = ()) -> Reading:
    steps = [f"--{name}={value}" for name, value in vars(window).items()]
    return watch(peer(module, data, *steps, f"--precision={precision}", *flags, launcher=launcher), window)


def ratios(these: Sequence[float], those: Sequence[float]) -> list[float]:
    """Within each round, since the machine's speed changes between rounds."""
    return [this / that for this, that in zip(these, those, strict=True)]


def differences(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [this - that for this, that in zip(these, those, strict=True)]


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def show(name: str, values: Sequence[float], unit: str, digits: int = 2) -> None:
    low, middle, high = (f"{value:.{digits}f}" for value in (min(values), statistics.median(values), max(values)))
    print(f"  {name:<62}{middle:>8} {unit:<9}({low} to {high})", flush=True)
