"""Where the run stands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._abi.structs import RunStruct


class Run:
    """What each handler gets. It changes as the run goes on, so keep its values, and not the object."""

    rehearsal: bool  # a tiny run in a scratch folder, with forced faults
    ending: bool  # in on_safe_point: no step follows in this process
    rewinding: bool  # a hook has called host.rewind in this step
    rank: int
    ranks: int
    attempt: int  # 1, and one more with each resume
    step: int  # the one under way or last done, from 1; 0 before the first
    steps: int
    updates: int  # the steps whose update was made
    epoch: int  # from 1
    epochs: int
    steps_per_epoch: int
    batch_size: int
    loss: float  # of the micro-batch in on_loss; of the step from on_backward on
    lr: float  # from on_update or on_skip on
    images_per_s: float  # from on_step on
    id: str  # the same over all attempts
    out_dir: Path  # it exists from on_start on
    config: str  # the resolved config as YAML, without secrets
    detail: str  # the event's own text

    def __init__(self, struct: RunStruct) -> None:
        self._struct = struct

    if not TYPE_CHECKING:  # so that a type checker still finds a misspelt field

        def __getattr__(self, name: str) -> Any:  # noqa: ANN401
            if name not in FIELDS:
                raise AttributeError(f"a run has no {name}, expected one of: {', '.join(FIELDS)}")
            value = getattr(self._struct, name)
            if not isinstance(value, bytes):
                return value
            text = value.decode(errors="surrogateescape")
            return Path(text) if name == "out_dir" else text

    def _detach(self) -> None:
        """The host's struct is about to be freed."""
        self.__dict__.update({name: getattr(self, name) for name in FIELDS})


FIELDS = [name for name, *_ in RunStruct._fields_[1:]]
