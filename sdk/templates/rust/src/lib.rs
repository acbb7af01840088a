//! Saves the model when the loss jumps above its running mean.
use sslrun::{Method, Result, Run};

#[derive(Default)]
struct Hook {
    ratio: f64,
    checkpoint_model: Method<fn(String) -> String>,
    mean: Option<f64>,
}

impl Hook {
    // The weights are still those that made this loss.
    fn on_backward(&mut self, run: &mut Run) -> Result {
        if !run.loss.is_finite() {
            return Ok(());
        }
        let mean = self.mean.unwrap_or(run.loss);
        if mean > 0.0 && run.loss > self.ratio * mean {
            self.checkpoint_model.call(run, "jump")?;
        }
        self.mean = Some(mean + 0.1 * (run.loss - mean));
        Ok(())
    }
}

sslrun::hook! {
    Hook, "@name@", "0.1.0", "Saves the model when the loss jumps.",
    option(ratio, "2", "How many times the running mean counts as a jump.").min("1"),
    requires(checkpoint_model),
    saved(mean),
    on(on_backward),
}

#[cfg(test)]
mod tests {
    use sslrun::{Result, Test};

    // The calls that the hook makes in a step with this loss.
    fn step(test: &mut Test, loss: f64) -> Result<String> {
        test.run().loss = loss;
        test.fire("on_backward")?;
        Ok(test.calls())
    }

    #[test]
    fn a_jump_is_saved_even_after_a_resume() -> Result {
        let mut test = Test::new::<super::Hook>()?;
        test.option("ratio", "3")?;
        assert_eq!(step(&mut test, 1.0)?, "");
        assert_eq!(step(&mut test, 2.5)?, "");
        test.restart()?;
        assert_eq!(step(&mut test, 9.0)?, "checkpoint_model(\"jump\")\n");
        Ok(())
    }
}
