//! steering.c, in Rust.
#![forbid(unsafe_code)]
use std::path::Path;

use sslrun::{host, Modules, MutableTensors, Parameter, Result, Run, WritesEach};

#[derive(Default)]
struct Steering {
    layers: Modules,
    depth: WritesEach,
    offset: Parameter,
    pixels: MutableTensors,
    log: host::Log,
    add_loss: host::AddLoss,
    norms: host::Norms,
    knob_value: host::KnobValue,
    freeze_modules: host::FreezeModules,
    eval_mode: host::EvalMode,
    embed: host::Embed,
    embed_samples: host::EmbedSamples,
    log_image: host::LogImage,
    log_histogram: host::LogHistogram,
    log_text: host::LogText,
    media: host::Media,
    config: host::Config,
    summary: host::Summary,
    add_result: host::AddResult,
    results: host::Results,
    http_request: host::HttpRequest,
    http_response: host::HttpResponse,
}

fn values() -> [f32; 64] {
    let mut values = [0.0; 64];
    values[..2].copy_from_slice(&[1.0, -1.0]);
    values
}

impl Steering {
    fn on_pixels(&self, run: &mut Run) -> Result {
        for view in self.pixels.edit(run)? {
            view.floats_mut(run)?[0] = 1.0;
        }
        Ok(())
    }

    fn on_loss(&self, run: &mut Run) -> Result {
        self.add_loss.call(run, self.offset.one(run)?, 0.0, &values()[..2])
    }

    fn steer(&self, run: &mut Run) -> Result {
        self.freeze_modules.call(run, &self.layers, "*1", true)?;
        self.eval_mode.call(run, &self.layers, "*", true)?;
        let drawn = self.embed.call(run, "trunk", &values(), 8)?.floats(run)?[0];
        let sampled = self.embed_samples.call(run, "trunk", "train", &[1])?.floats(run)?[0];
        let layers = self.layers.names(run)?;
        self.depth.set(run, &layers[0], f64::from(drawn + sampled))?;
        self.depth.set(run, &layers[1], self.norms.call(run, &self.offset)?[0].1 + self.knob_value.call(run, "lr")?)
    }

    fn on_step(&self, run: &mut Run) -> Result {
        self.steer(run)?;
        self.log_image.call(run, "image", &values(), 4, 16)?;
        self.log_histogram.call(run, "histogram", &values())?;
        self.log_text.call(run, "text", "words")?;
        let media = self.media.call(run)?;
        let config = self.config.call(run)?;
        let summary = self.summary.call(run)?;
        self.add_result.call(run, Path::new("config.yaml"))?;
        let results = self.results.call(run)?.len();
        if run.rehearsal {
            let request = self.http_request.call(run, "GET", "http://localhost/", &[], b"")?;
            assert_eq!(self.http_response.call(run, request, 0.0)?.0, -1, "the rehearsal sent a request");
            return Ok(());
        }
        let (count, kind, key) = (media.len(), &media[2].0, &config[0].0);
        self.log.call(run, &format!("told of {count} {kind} {key} {} {results}", &summary[..1]))
    }
}

sslrun::hook! {
    Steering, "steering", "1.0.0", "Steers.",
    option(layers, "trunk.layer1, trunk.layer2", ""),
    option(depth, "depth", "").each("layers"),
    option(offset, "2", ""),
    option(pixels, "pixels.view0", ""),
    requires(log), requires(add_loss), requires(norms), requires(knob_value), requires(freeze_modules),
    requires(eval_mode), requires(embed), requires(embed_samples), requires(log_image), requires(log_histogram),
    requires(log_text), requires(media), requires(config), requires(summary), requires(add_result), requires(results),
    requires(http_request), requires(http_response),
    on(on_pixels), on(on_loss), on(on_step),
}
