"""A hook's state as bytes: a line of JSON, and then its tensors' bytes. Unlike a pickle, it runs no code."""

import io
import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from pathlib import Path
from typing import Any

from .tensors import raw_bytes

SEQUENCES = {"tuple": tuple, "set": set, "frozenset": frozenset}
MAPPINGS = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
FACTORIES = {kind.__name__: kind for kind in (int, float, str, list, dict, set, deque, Counter)}  # of a defaultdict


def dumps(state: dict[str, object]) -> bytes:
    blobs: list[bytes] = []
    tree = {name: _encode(value, name, blobs) for name, value in state.items()}
    return b"".join([json.dumps(tree).encode(), b"\n", *blobs])


def loads(data: bytes) -> dict[str, Any]:
    stream = io.BytesIO(data)
    return {name: _decode(value, stream) for name, value in json.loads(stream.readline()).items()}


def _encode(value: Any, where: str, blobs: list[bytes]) -> object:  # noqa: ANN401
    """Any other object than JSON's own is a mapping, whose `type` says what it was."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or isinstance(value, float):
        return value
    if kind is list:
        return [_encode(item, where, blobs) for item in value]
    if kind in SEQUENCES.values():
        items = value if kind is tuple else sorted(value, key=repr)
        return {"type": kind.__name__, "items": _encode(list(items), where, blobs)}
    if kind in MAPPINGS.values():
        return {"type": kind.__name__, "items": _encode([list(pair) for pair in value.items()], where, blobs)}
    if kind is deque:
        return {"type": "deque", "items": _encode(list(value), where, blobs), "maxlen": value.maxlen}
    if kind is defaultdict and value.default_factory in FACTORIES.values():
        return {
            "type": "defaultdict",
            "items": _encode(dict(value), where, blobs),
            "of": value.default_factory.__name__,
        }
    if isinstance(value, tuple):  # a namedtuple, or a torch.Size
        fields = getattr(value, "_fields", None)
        return {
            "type": "namedtuple" if fields else "tuple",
            "items": _encode(list(value), where, blobs),
            **({"fields": fields} if fields else {}),
        }
    if kind.__module__ == "numpy" and hasattr(value, "tobytes") and value.dtype.kind in "biufc":
        blobs.append(value.tobytes())
        return {"type": "ndarray", "size": len(blobs[-1]), "dtype": value.dtype.str, "shape": list(value.shape)}
    if isinstance(value, Path):
        return {"type": "Path", "text": str(value)}
    if kind is bytes:
        blobs.append(value)
        return {"type": "bytes", "size": len(value)}
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        blobs.append(raw_bytes(value))
        dtype = str(value.dtype).removeprefix("torch.")
        return {"type": "Tensor", "size": len(blobs[-1]), "dtype": dtype, "shape": list(value.shape)}
    raise TypeError(
        f"the saved {where} holds a {kind.__name__}, expected numbers, text, bytes, paths, tensors and the standard "
        "containers; turn it into those in state_dict()"
    )


def _decode(value: Any, stream: io.BytesIO) -> Any:  # noqa: ANN401
    if isinstance(value, list):
        return [_decode(item, stream) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if kind in SEQUENCES:
        return SEQUENCES[kind](_decode(value["items"], stream))
    if kind in MAPPINGS:
        return MAPPINGS[kind](dict(_decode(value["items"], stream)))
    if kind == "deque":
        return deque(_decode(value["items"], stream), value["maxlen"])
    if kind == "defaultdict":
        return defaultdict(FACTORIES[value["of"]], _decode(value["items"], stream))
    if kind == "namedtuple":
        return namedtuple("Saved", value["fields"])(*_decode(value["items"], stream))
    if kind == "Path":
        return Path(value["text"])
    data = stream.read(value["size"])
    if kind == "bytes":
        return data
    if kind == "ndarray":
        import numpy

        return numpy.frombuffer(data, value["dtype"]).reshape(value["shape"]).copy()[()]
    import torch

    dtype = getattr(torch, value["dtype"])
    flat = torch.frombuffer(bytearray(data), dtype=dtype).clone() if data else torch.empty(0, dtype=dtype)
    return flat.view(value["shape"])
