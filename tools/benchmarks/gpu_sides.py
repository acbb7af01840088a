"""The processes that take turns on a GPU. Each is started once, and is idle between its turns."""

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from measure import Command

Figures = dict[str, float]

WARM_STEPS = 8
SECONDS_TO_SETTLE = 0.2
SECONDS_TO_DRAIN = 0.1


class SideFailed(Exception):
    pass


class Child:
    """A process in a group of its own, with the time at which it printed each line."""

    def __init__(self, command: Command, patience: float) -> None:
        self.patience = patience
        self.launch = time.perf_counter()
        self.lines: queue.SimpleQueue[tuple[float, str] | None] = queue.SimpleQueue()
        self.others: deque[str] = deque(maxlen=12)  # the last lines that nobody waited for
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, errors="replace", process_group=0
        )
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        for line in self.process.stdout or ():
            self.lines.put((time.perf_counter(), line))
        self.lines.put(None)

    def wait_for(self, pattern: str) -> tuple[float, str]:
        """The time of the next line that matches, and the pattern's group. Ends a process that prints none."""
        deadline = time.perf_counter() + self.patience
        while time.perf_counter() < deadline:
            try:
                item = self.lines.get(timeout=0.5)
            except queue.Empty:
                if self.process.poll() is None:
                    continue
                item = None  # its workers may still hold the pipe
            if item is None:
                self.close()
                raise SideFailed(f"it ended with {self.process.returncode}\n{''.join(self.others)}")
            if found := re.search(pattern, item[1]):
                return item[0], found[1]
            self.others.append(item[1][:300])
        self.close()
        raise SideFailed(f"it was silent for {self.patience:.0f} s\n{''.join(self.others)}")

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Peer(Child):
    """One that answers as peers/turns.py describes."""

    def turn(self, mode: str, seconds: float) -> Figures:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{mode} {seconds}\n".encode())
        answer = json.loads(self.wait_for(r"^turn (\{.*)")[1])
        if "error" in answer:
            raise SideFailed(answer["error"])
        return dict(answer)


class Ours(Child):
    """A run of ssl-run that prints every step. SIGSTOP halts its loader too, which so builds up no lead."""

    def __init__(self, command: Command, patience: float, out: Path) -> None:
        super().__init__(command, patience)
        self.out = out

    def next_step(self, after: float = 0) -> tuple[float, int]:
        while True:
            moment, step = self.wait_for(r"\bstep (\d+)/\d+")
            if moment >= after:
                return moment, int(step)

    def warm_up(self, seconds: float) -> float:
        """Gives the seconds from the launch to the first update."""
        moment, step = self.next_step()
        first = moment
        while step < WARM_STEPS:
            moment, step = self.next_step()
        self.next_step(moment + seconds)
        self.pause()
        return first - self.launch

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(SECONDS_TO_DRAIN)

    def turn(self, seconds: float) -> Figures:
        self.process.send_signal(signal.SIGCONT)
        start, first = self.next_step(time.perf_counter() + SECONDS_TO_SETTLE)
        end, last = self.next_step(start + seconds)
        self.pause()
        return {"steps_per_s": (last - first) / (end - start)}

    def finish(self) -> dict[str, Any]:
        """Stops it, for its summary.json."""
        self.process.send_signal(signal.SIGTERM)
        self.process.send_signal(signal.SIGCONT)
        try:
            self.process.wait(self.patience)
            return dict(json.loads((self.out / "summary.json").read_text()))
        except (subprocess.TimeoutExpired, OSError) as error:
            raise SideFailed(str(error)) from error
