//! Writes a running mean of the loss, which is easier to compare between runs.
use sslrun::{Result, Run, Writes};

#[derive(Default)]
struct SmoothLoss {
    metric: Writes,
    momentum: f64,
    mean: Option<f64>,
}

impl SmoothLoss {
    fn on_step(&mut self, run: &mut Run) -> Result {
        if !run.loss.is_finite() {
            return Ok(());
        }
        let mean = self.momentum * self.mean.unwrap_or(run.loss) + (1.0 - self.momentum) * run.loss;
        self.mean = Some(mean);
        self.metric.set(run, mean)
    }
}

sslrun::hook! {
    SmoothLoss, "smooth_loss", "1.0.0", "Writes a running mean of the loss.",
    option(metric, "loss/smooth", "The metric that it writes."),
    option(momentum, "0.9", "How much of the mean a step keeps.").min("0").max("1"),
    saved(mean),
    on(on_step),
}
