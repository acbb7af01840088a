"""How long the quick start takes to begin, or to be refused."""

from functools import partial

from inputs import copies_of_hook
from measure import QUICK_START, Bench, Command, differences, heading, seconds_of, seconds_until_first_step, show


def until_first_update(bench: Bench, *flags: str) -> float:
    """With the evaluations that the config asks for, since the rehearsal goes through them."""
    return seconds_until_first_step(bench.command(QUICK_START, "--out", bench.empty_out(), *flags))


def launch(bench: Bench) -> None:
    heading("Launch")
    show("to the first update, with the rehearsal", [until_first_update(bench) for _ in range(bench.rounds)], "s")


def start_up(bench: Bench) -> None:
    def milliseconds(command: Command, status: int) -> list[float]:
        return [1000 * seconds_of(command, status) for _ in range(4 * bench.rounds)]

    heading("Start-up")
    refused = bench.command(QUICK_START, "--without", "checkpoint")
    show("refusing a run without checkpoint_model", milliseconds(refused, 2), "ms", 0)
    plugins = copies_of_hook(bench.stock_hook("lr_schedule"), 100, bench.scratch)
    check = bench.command("check", bench.config(QUICK_START, plugins=plugins), "--out", bench.empty_out())
    show("check with 100 further hooks", milliseconds(check, 0), "ms", 0)
    rehearsed = partial(until_first_update, bench)
    seconds = bench.in_turns({"with": rehearsed, "without": partial(rehearsed, "--no-rehearsal")})
    show("what the rehearsal adds", differences(seconds["with"], seconds["without"]), "s")
