import torch

import sslrun


class Uniformity(sslrun.Hook):
    """Adds a term to the loss that spreads the features over the sphere (Wang and Isola, 2020)."""

    features: sslrun.Tensors = sslrun.option("outputs.features", "What is spread.")
    weight: float = sslrun.option(0.1, "The term's weight.", min=0)
    metric: sslrun.Writes = sslrun.option("uniformity", "The term, without its weight.")

    def on_loss(self, run: sslrun.Run) -> None:
        units = torch.nn.functional.normalize(self.features.one(), dim=1)
        term = (4 * (units @ units.T - 1)).exp().mean().log()
        self.host.add_loss(self.weight * term)
        self.metric.log(term)
