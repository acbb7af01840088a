import sslrun


class GradNorm(sslrun.Hook):
    """Logs the norm of the gradients, as `self.log` in Lightning's on_before_optimizer_step would."""

    gradients: sslrun.Tensors = sslrun.option("gradients.*", "What to measure.")
    metric: sslrun.Writes = sslrun.option("grad_norm", "The metric's name.")

    def on_backward(self, run: sslrun.Run) -> None:
        self.metric.log(self.host.norm(self.gradients))
