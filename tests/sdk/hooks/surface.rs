//! surface.c, in Rust.
#![forbid(unsafe_code)]
use std::path::PathBuf;

use sslrun::{host, Copies, Knob, Method, MutableTensors, Reads, Result, Run, Secret, Tensors, Writes};

#[derive(Default)]
struct Surface {
    loud: bool,
    pause_at: i64,
    stop_at: i64,
    weight: f64,
    mode: String,
    file: PathBuf,
    token: Secret,
    skip_at: Vec<i64>,
    factors: Vec<f64>,
    loss: Reads,
    total: Writes,
    distance: Writes,
    knob: Knob,
    features: Tensors,
    losses: Tensors,
    indices: Tensors,
    weights: Tensors,
    grads: MutableTensors,
    average: Copies,
    checkpoint_model: Method<fn(String) -> String>,
    absent: Method<fn()>,
    log: host::Log,
    skip: host::Skip,
    stop: host::Stop,
    interrupt: host::Interrupt,
    sample_name: host::SampleName,
    norm: host::Norm,
    scale: host::Scale,
    lerp: host::Lerp,
    add_loss: host::AddLoss,
    sum: f64,
}

impl Surface {
    fn say(&self, run: &Run, line: String) -> Result {
        if self.loud {
            self.log.call(run, &line)?;
        }
        Ok(())
    }

    fn scaled_sum(&self, _: &Run, by: f64) -> Result<f64> {
        Ok(by * self.sum)
    }

    fn on_start(&self, run: &Run) -> Result {
        let linked = u8::from(self.absent.is_linked());
        self.say(run, format!("{} {} {} {linked}", self.mode, self.file.display(), self.token.text().len()))
    }

    fn on_batch(&self, run: &Run) -> Result {
        self.factors.iter().cycle().nth(run.step as usize).map_or(Ok(()), |&factor| self.knob.set(run, factor))
    }

    fn on_loss(&self, run: &mut Run) -> Result {
        let each = self.losses.one(run)?.floats(run)?;
        let hardest = (1..each.len()).fold(0, |best, i| if each[i] > each[best] { i } else { best });
        let name = self.sample_name.call(run, self.indices.one(run)?.ints(run)?[hardest])?;
        self.say(run, format!("hardest at {}: {name}", run.step))?;

        let tensor = self.features.one(run)?;
        let values = tensor.floats(run)?.iter().map(|&x| f64::from(x));
        let squares: f64 = values.clone().map(|x| x * x).sum();
        let gradient: Vec<f32> = values.map(|x| (2.0 * self.weight * x) as f32).collect();
        self.add_loss.call(run, tensor, self.weight * squares, &gradient)
    }

    fn on_backward(&self, run: &mut Run) -> Result {
        if let Some(first) = self.grads.edit(run)?.first() {
            first.floats_mut(run)?[0] = 0.0;
        }
        if self.skip_at.contains(&run.step) {
            self.skip.call(run, "as asked")?;
        }
        self.scale.call(run, &self.grads, 0.5)
    }

    fn on_update(&self, run: &mut Run) -> Result {
        self.lerp.call(run, &self.average, &self.weights, 0.25)?;
        self.distance.set(run, self.norm.call(run, &self.average)?)
    }

    fn on_step(&mut self, run: &mut Run) -> Result {
        self.sum += self.loss.get(run)?.map_or(0.0, |reading| reading.value);
        self.total.set(run, self.sum)?;
        if run.step == self.pause_at {
            self.interrupt.call(run, "as asked")?;
        } else if run.step == self.stop_at {
            self.checkpoint_model.call(run, "surface")?;
            self.stop.call(run, "as asked")?;
        }
        Ok(())
    }
}

sslrun::hook! {
    Surface, "surface", "1.0.0", "Uses the whole surface.",
    option(loud, "false", "Whether to log."),
    option(pause_at, "0", "When to interrupt."),
    option(stop_at, "0", "When to stop."),
    option(weight, "0.01", "Of the added term.").min("0").max("1"),
    option(mode, "plain", "A choice.").choices("plain, fancy"),
    option(file, "/none", "A path."),
    option(token, "", "A secret."),
    option(skip_at, "", "When to skip."),
    option(factors, "1", "Of the knob.").min("0.1").max("10"),
    option(loss, "loss", "Summed."),
    option(total, "surface/total", ""),
    option(distance, "surface/norm", "").rare(),
    option(knob, "temperature", ""),
    option(features, "outputs.features", ""),
    option(losses, "samples.loss", ""),
    option(indices, "samples.index", ""),
    option(weights, "parameters.*", ""),
    option(grads, "gradients.*", ""),
    option(average, "parameters.*", ""),
    requires(checkpoint_model), optional(absent),
    requires(log), requires(skip), requires(stop), requires(interrupt),
    requires(sample_name), requires(norm), requires(scale), requires(lerp), requires(add_loss),
    provides(scaled_sum, fn(f64) -> f64),
    after("lr_schedule"),
    on(on_start), on(on_batch), on(on_loss), on(on_backward), on(on_update), on(on_step),
    saved(sum),
}
