import sslrun


class Spike(sslrun.Hook):
    """Saves the model the first time that the loss is high."""

    limit: float = sslrun.option(10.0, "The loss that counts as high.")
    has_saved: bool = sslrun.saved(False)

    @sslrun.requires
    def checkpoint_model(self, reason: str) -> str:
        """The stock hook `checkpoint` provides it."""
        raise NotImplementedError

    def on_backward(self, run: sslrun.Run) -> None:
        if run.loss >= self.limit and not self.has_saved:
            self.checkpoint_model("spike")
            self.has_saved = True
