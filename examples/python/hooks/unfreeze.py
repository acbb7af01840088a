import sslrun


class Unfreeze(sslrun.Hook):
    """Trains the head alone at first, as Lightning's BackboneFinetuning does."""

    modules: sslrun.Modules = sslrun.option("trunk", "What waits.")
    epochs: int = sslrun.option(2, "For how long.", min=0)

    def on_epoch_start(self, run: sslrun.Run) -> None:
        waits = run.epoch <= self.epochs
        self.host.freeze_modules(self.modules, frozen=waits)
        self.host.eval_mode(self.modules, held=waits)
        if run.epoch == self.epochs + 1:
            self.host.log("the trunk is trained from here on")
