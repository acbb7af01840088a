from collections import deque

import torch

import sslrun


class Tally(sslrun.Hook, version="1.0.0"):
    """Keeps one of each kind of state."""

    seen: dict = sslrun.saved({"steps": ()})
    counts: torch.Tensor = sslrun.saved(torch.zeros(2))
    newest: deque = sslrun.saved(deque(maxlen=2))
    marks: set = sslrun.saved(set())

    def on_step(self, run: sslrun.Run) -> None:
        self.seen["steps"] += (run.step,)
        self.counts += 1
        self.newest.append(run.step)
        if run.step == 1:
            self.marks.add(b"x")
        if run.step == 3:
            self.host.interrupt("to be frozen")

    def on_end(self, run: sslrun.Run) -> None:
        print("tally:", self.seen, self.counts.tolist(), self.newest, self.marks)
