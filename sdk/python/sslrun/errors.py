"""The exceptions of the package."""

from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    text: str
    fix: str = ""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n  ".join([self.text, *self.notes, *([f"fix: {self.fix}"] if self.fix else [])])


class Error(Exception):
    """A hook that raises this is reported by its message alone, without a traceback."""


class HostError(Error):
    """A service, or another hook's method, has failed."""


class _WithProblems(Error):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Refused(_WithProblems):
    """Start-up has found the mistakes in `problems`. Nothing was trained."""


class Failed(_WithProblems):
    """The run has failed after it began. The same call goes on from its last checkpoint."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has ended the run. Unless there was a second one, it was saved, and the same call goes on."""
