"""An exception in a user's code, in words for the host."""

import traceback
from pathlib import Path

from ..errors import Error, HostError

PACKAGE = str(Path(__file__).parent.parent)
MOST_FRAMES = 20


def shown(path: str | Path) -> str:
    """Relative, if it lies under the working folder."""
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else str(path)


def describe(error: BaseException) -> str:
    """A line, and then the traceback without this package's frames, which the host shows line by line."""
    if isinstance(error, Error) and not isinstance(error, HostError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((PACKAGE + "/", "<frozen"))
    ]
    last_lines = traceback.format_exception_only(error)
    first = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
    if not frames:
        return first
    lines = traceback.format_list(frames[-MOST_FRAMES:]) + last_lines
    if error.__cause__ is not None:
        lines += ["caused by ", *traceback.format_exception_only(error.__cause__)]
    return f"{first}\nTraceback (most recent call last):\n{''.join(lines).rstrip()}"
