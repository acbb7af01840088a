import math

import sslrun


class @Name@(sslrun.Hook, name="@name@"):
    """Saves the model when the loss jumps."""

    ratio: float = sslrun.option(2.0, "How many times the running mean counts as a jump.", min=1)
    mean: float = sslrun.saved(0.0)

    @sslrun.requires
    def checkpoint_model(self, reason: str) -> str: ...

    def on_backward(self, run: sslrun.Run) -> None:
        """The weights are still those that made this loss."""
        if not math.isfinite(run.loss):
            return
        if self.mean > 0 and run.loss > self.ratio * self.mean:
            self.checkpoint_model("jump")
        self.mean = 0.9 * self.mean + 0.1 * run.loss if self.mean > 0 else run.loss
