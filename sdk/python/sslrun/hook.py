"""What a hook is declared with. ssl-run reads all of it from the source, so the arguments must be literals."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from .host import Host

EVENTS = (
    "on_start", "on_epoch_start", "on_pixels", "on_batch", "on_forward", "on_loss", "on_backward", "on_update",
    "on_skip", "on_step", "on_eval", "on_epoch_end", "on_safe_point", "on_checkpoint", "on_error", "on_end",
)  # fmt: skip

Function = TypeVar("Function", bound=Callable[..., Any])


class Hook:
    """A callback. Each method that is named after an event, as `on_step(self, run)`, handles that event.

    `__init__` takes no arguments, and runs once the options are set. The keywords of the class statement are those of
    `__init_subclass__`, as in `class Upload(sslrun.Hook, external="skip")`.
    """

    host: Host

    def __init_subclass__(
        cls,
        *,
        name: str = "",
        version: str = "0.1.0",
        before: Sequence[str] = (),
        after: Sequence[str] = (),
        outputs: Sequence[str] = (),
        external: Literal["skip", "rehearse"] | None = None,
        ranks: Literal["all", "each", "first"] | None = None,
        devices: Literal["cuda"] | None = None,
        state_version: int = 1,
        oldest_state: int | None = None,
    ) -> None:
        super().__init_subclass__()


class Option:
    """Stands in the class for what each instance gets from the config."""


class Saved(NamedTuple):
    initial: object


def option(
    default: object = ...,
    help: str = "",
    *,
    min: float | None = None,
    max: float | None = None,
    choices: Sequence[str] = (),
    rare: bool = False,
    each: str = "",
) -> Any:  # noqa: ANN401
    """A setting under `plugins.NAME`. Its annotation gives its type. Without a default, the config must set it."""
    return Option()


def saved(initial: object) -> Any:  # noqa: ANN401
    """An attribute that checkpoints keep. Each instance starts with a copy of `initial`."""
    return Saved(initial)


def provides(method: Function) -> Function:
    """Lets other hooks, in any language, call this method. Its annotations are its signature."""
    return _marked(method)


def requires(method: Function) -> Function:
    """Declares a method that another hook must provide. Its body never runs."""
    return _marked(method)


def optional(method: Callable[..., Any]) -> Any:  # noqa: ANN401
    """As `requires`, but the attribute is None if no hook provides it."""
    return _marked(method)


def _marked(method: Function) -> Function:
    method.__dict__["is_hook_method"] = True
    return method
