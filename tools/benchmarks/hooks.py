"""What hooks and saving cost the quick start."""

import json
import statistics
import subprocess
from dataclasses import dataclass
from functools import partial

from measure import QUICK_START, Bench, heading, output_of, ratios, sets, show
from races import QUICK_START_WINDOW

WARM_STEPS = QUICK_START_WINDOW.warm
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

    def usual_step(self) -> float:
        return statistics.mean(self.step_seconds[WARM_STEPS:])

    def percent_in_hooks(self) -> float:
        return 100 * self.hook_seconds / sum(self.step_seconds)

    def percent_for_saving(self) -> float:
        """By how much the steps after each save outlast the others: the copy, and the writer's share of the cores."""
        slowed: list[float] = []
        others: list[float] = []
        for step, seconds in list(enumerate(self.step_seconds))[WARM_STEPS:]:
            (slowed if step % SAVE_EVERY < STEPS_A_SAVE_CAN_SLOW else others).append(seconds)
        return 100 * (statistics.mean(slowed) / statistics.mean(others) - 1) * STEPS_A_SAVE_CAN_SLOW / SAVE_EVERY


def train(bench: Bench, steps: int, *flags: str) -> Run:
    output_of(bench.training(QUICK_START, steps, *sets("train.device=cpu"), *flags))
    lines = (bench.out / "metrics.jsonl").read_text().splitlines()
    step_seconds = [QUICK_START_WINDOW.batch / json.loads(line)["images_per_s"] for line in lines]
    return Run(step_seconds, sum(hook["seconds"] for hook in bench.summary()["hooks"].values()))


def default_hooks(bench: Bench) -> None:
    heading("The five default hooks")
    runs = [train(bench, QUICK_START_WINDOW.steps) for _ in range(bench.rounds)]
    show("their share of the quick start's steps", [run.percent_in_hooks() for run in runs], "%")


def all_hooks(bench: Bench) -> None:
    heading("Hooks and saving, as shares of the quick start's steps")
    steps = 3 * SAVE_EVERY + STEPS_A_SAVE_CAN_SLOW
    saving = partial(train, bench, steps, *sets(f"plugins.checkpoint.every_steps={SAVE_EVERY}"))
    # A frozen trunk would make the steps shorter.
    further = partial(saving, "--plugins", FURTHER_HOOKS, *sets("plugins.freeze.until_step=1"))
    runs = bench.in_turns({"the five default hooks": saving, "twelve more stock hooks": further})
    few, many = runs.values()
    show(f"saving every {SAVE_EVERY} steps", [run.percent_for_saving() for run in few], "%")
    for name, of_side in runs.items():
        show(f"time in {name}", [run.percent_in_hooks() for run in of_side], "%")
    slowdowns = ratios([run.usual_step() for run in many], [run.usual_step() for run in few])
    show("whole runs with all of them, against runs with five", [100 * (each - 1) for each in slowdowns], "%")


def dispatch(bench: Bench) -> None:
    subprocess.run([bench.build / "tools/benchmarks/dispatch_benchmark"], check=True)
