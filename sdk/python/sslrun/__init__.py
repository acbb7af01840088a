"""Trains self-supervised image models, with hooks that are checked before the first step.

Importing it loads neither PyTorch nor the trainer.
"""

from .errors import Error, Failed, HostError, Interrupted, Problem, Refused
from .handles import (
    Copies,
    Knob,
    Modules,
    MutableTensor,
    MutableTensors,
    Parameter,
    Reads,
    Secret,
    Tensors,
    Writes,
    WritesEach,
)
from .hook import Hook, option, optional, provides, requires, saved
from .host import Host, Medium
from .inference import Embeddings, embed, load
from .run import Run
from .training import Plan, Result, check, train

__all__ = [
    "Copies", "Embeddings", "Error", "Failed", "Hook", "Host", "HostError", "Interrupted", "Knob", "Medium", "Modules",
    "MutableTensor", "MutableTensors", "Parameter", "Plan", "Problem", "Reads", "Refused", "Result", "Run", "Secret",
    "Tensors", "Writes", "WritesEach", "check", "embed", "load", "option", "optional", "provides", "requires", "saved",
    "train",
]  # fmt: skip
