"""The command `ssl-run`, as pip installs it. It becomes the program, which needs Python only for a Python part."""

import os
import signal
import sys

from ._native_tree import PROGRAM, environment
from .errors import Refused


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execve(PROGRAM, ["ssl-run", *sys.argv[1:]], environment())
    except Refused as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
