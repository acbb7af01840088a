"""`train` and `check`, for scripts and notebooks."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _process
from ._process import PathLike
from .hook import Hook
from .inference import load

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Result:
    out: Path
    status: Literal["finished", "stopped", "interrupted"]
    reason: str  # why it was stopped or interrupted
    steps: int
    metrics: dict[str, float]  # the last value of each
    history: list[dict[str, float]]  # an entry for each epoch
    warnings: list[str]
    summary: dict[str, Any]  # all of summary.json

    def curve(self, metric: str) -> dict[int, float]:
        """Its value at each step that wrote it, from metrics.jsonl."""
        lines = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        return {line["step"]: line[metric] for line in lines if metric in line}

    def trunk(self, source: str | None = None) -> nn.Module:
        """As `sslrun.load` gives it."""
        return load(self.out, source=source)


@dataclass(frozen=True)
class Plan:
    """What `train` would do."""

    start: Literal["fresh", "resume", "done"]
    images: int
    batch_size: int
    steps: int
    epochs: int
    metrics: list[str]
    knobs: dict[str, float]
    hooks: list[dict[str, Any]]  # in the order in which they run
    warnings: list[str]
    config: str  # resolved, as YAML


def _words(
    config: PathLike,
    plugins: Iterable[type[Hook] | PathLike],
    without: Iterable[str],
    values: Mapping[str, object] | None,
    out: Path,
    ranks: int,
) -> list[str]:
    named: list[PathLike] = []
    for plugin in [plugins] if isinstance(plugins, str | type | Path | Hook) else plugins:
        if isinstance(plugin, Hook):
            name = type(plugin).__name__
            raise TypeError(f"plugins has an instance of {name}, expected the class; give its options in `set`")
        if isinstance(plugin, type):
            from ._classes import reference_to

            named.append(reference_to(plugin, out))
        else:
            named.append(plugin)
    words = [*_process.flags("plugins", named), *_process.flags("without", without), *_process.settings(values)]
    return [str(config), f"--out={out}", *words, *([f"--ranks={ranks}"] if ranks != 1 else [])]


def _folder(config: PathLike, out: PathLike | None) -> Path:
    return Path(out if out is not None else Path("runs", Path(config).stem)).expanduser().absolute()


def train(
    config: PathLike,
    *,
    plugins: Iterable[type[Hook] | PathLike] = (),
    without: Iterable[str] = (),
    set: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    ranks: int = 1,
    resume: PathLike | None = None,
    overwrite: bool = False,
    rehearsal: bool = True,
    quiet: bool = False,
) -> Result:
    """Trains, or goes on with the unfinished run in `out`. The arguments are the flags of `ssl-run`.

    Raises Refused before the first step, Failed after it, and Interrupted once Ctrl-C has saved the run.
    """
    folder = _folder(config, out)
    words = _words(config, plugins, without, set, folder, ranks) + _process.flags("resume", [resume] if resume else [])
    words += [flag for flag, is_given in (("--overwrite", overwrite), ("--no-rehearsal", not rehearsal)) if is_given]
    ended = _process.run(["train", *words], quiet=quiet)
    if ended.status == _process.SAVED and not (folder / "summary.json").exists():
        return Result(folder, "interrupted", "a signal during start-up", 0, {}, [], [], {})
    summary = json.loads((folder / "summary.json").read_text())
    keys = ("status", "reason", "steps", "metrics", "history", "warnings")
    return Result(folder, summary=summary, **{key: summary[key] for key in keys})


def check(
    config: PathLike,
    *,
    plugins: Iterable[type[Hook] | PathLike] = (),
    without: Iterable[str] = (),
    set: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    ranks: int = 1,
) -> Plan:
    """Every check that needs no hook's code. Raises Refused."""
    words = ["check", *_words(config, plugins, without, set, _folder(config, out), ranks), "--json"]
    plan = json.loads(_process.run(words, keeps_output=True, quiet=True).output)
    return Plan(**{field.name: plan[field.name] for field in fields(Plan)})
