"""Where the program starts Python: to answer one request, or to be the process of a run."""

import ctypes
import json
import os
import signal
import sys
import warnings
from typing import Any

from .._abi.failures import describe
from .._native_tree import ROOT
from ..errors import Problem, Refused
from . import requests

Fork = ctypes.CFUNCTYPE(ctypes.c_int)
Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class PythonCalls(ctypes.Structure):
    _fields_ = [("fork", Fork), ("ask", Ask)]


def answer(text: str | bytes) -> str:
    request = json.loads(text)
    try:
        return json.dumps(getattr(requests, request.pop("do"))(**request) or {})
    except Refused as refusal:
        problems = refusal.problems
    except BaseException as error:
        problems = [Problem(f"Python has failed: {describe(error)}", "mend what that names")]
    return json.dumps({"problems": [problem._asdict() for problem in problems]})


def fork() -> int:
    try:
        # It warns of the threads that NumPy starts, which survive a fork.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return os.fork()
    except OSError as error:
        ctypes.set_errno(error.errno or 0)
        return -1


def debug(*_: object, **__: object) -> None:
    """breakpoint(). The rehearsal has no terminal, and Ctrl-C must go on saving the run."""
    import pdb

    if not os.path.samestat(os.fstat(0), os.stat(os.devnull)):  # noqa: PTH116
        pdb.Pdb(nosigint=True).set_trace(sys._getframe(1))


def host(words: list[str]) -> int:
    # The host comes before torch, so that the C++ library that it was built for is the one that is loaded.
    library = ctypes.CDLL(str(ROOT / "lib/sslrun/host.so"))
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The rehearsal's process ends without flushing.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if "PYTHONBREAKPOINT" not in os.environ:
        sys.breakpointhook = debug
    sys.argv[:] = words[:1]
    last_answer: list[Any] = [None]

    def ask(request: bytes) -> int:
        last_answer[0] = ctypes.create_string_buffer(answer(request).encode())
        return ctypes.addressof(last_answer[0])

    calls = PythonCalls(Fork(fork), Ask(ask))
    arguments = (ctypes.c_char_p * len(words))(*map(os.fsencode, words))
    return int(library.sslrun_main(len(words), arguments, ctypes.byref(calls)))


def main() -> None:
    role, *words = sys.argv[1:]
    if role == "host":
        sys.exit(host(words))
    sys.stdout.write("\n" + answer(words[0]))
