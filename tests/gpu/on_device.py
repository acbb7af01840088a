from pathlib import Path

import sslrun


class OnDevice(sslrun.Hook, devices="cuda"):
    """Adds a loss and halves gradients in the device's own memory, and writes down where that was."""

    features: sslrun.Tensors = sslrun.option("outputs.features")
    gradients: sslrun.MutableTensors = sslrun.option("gradients.head.*")

    def on_loss(self, run):
        self.host.add_loss(self.features.one().square().mean())

    def on_backward(self, run):
        with (Path(run.out_dir) / "places.txt").open("a") as places:
            for gradient in self.gradients.values():
                gradient.mul_(0.5)
                print(gradient.device.type, file=places)
