//! Hooks for ssl-run, in safe Rust. `sslrun/hook.h` is the specification; this crate adds types and lifetimes.
//!
//! ```
//! use sslrun::{Method, Result, Run};
//!
//! #[derive(Default)]
//! struct Spike {
//!     limit: f64,
//!     checkpoint_model: Method<fn(String) -> String>,
//!     spikes: i64,
//! }
//!
//! impl Spike {
//!     fn on_step(&mut self, run: &mut Run) -> Result {
//!         if run.loss > self.limit {
//!             self.spikes += 1;
//!             self.checkpoint_model.call(run, format!("spike-{}", self.spikes))?;
//!         }
//!         Ok(())
//!     }
//! }
//!
//! sslrun::hook! {
//!     Spike, "spike", "1.0.0", "Saves the model when the loss spikes.",
//!     option(limit, "10", "The loss that counts as a spike."),
//!     requires(checkpoint_model),
//!     saved(spikes),
//!     on(on_step),
//! }
//! ```
//!
//! The host makes the struct with `Default`, and then fills in the declared fields, so set-up belongs in `on_start`.
//! A function that returns an error or panics has failed, and its text is the reason. [`hook!`] lists what can be
//! declared, and [`Run`] says how tensors are borrowed.
#![warn(missing_docs)]

#[cfg(panic = "abort")]
compile_error!(
    "a hook needs panic = \"unwind\": with \"abort\", a panic kills the trainer before it can report or save"
);

mod declare;
mod handles;
pub mod host;
#[allow(missing_docs)]
mod manifest;
mod method;
mod options;
mod raw;
mod run;
mod state;
#[allow(missing_docs)]
mod table;
mod tensor;
mod testing;
mod values;

#[cfg(test)]
mod matches_header;

pub use handles::{Copies, Knob, Modules, MutableTensors, Parameter, Reading, Reads, Tensors, Writes, WritesEach};
pub use method::{Method, Requirement};
pub use options::{OptionType, Secret};
pub use raw::Standing;
pub use run::Run;
pub use state::Saved;
pub use tensor::{MutableTensor, Tensor};
pub use testing::Test;
pub use values::{Pass, Receive, ToValue, Value, Wire};

/// Any error, so that `?` works on all of them, and `Err("why".into())` too.
pub type Error = Box<dyn std::error::Error>;

/// What handlers and calls return.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// What [`hook!`] expands to. It may change with any version.
#[doc(hidden)]
pub mod detail {
    pub use crate::manifest::{is_event, is_written, manifest_size, Entry, Note};
    pub use crate::raw::{Call, Hook};
    pub use crate::table::{enter, reply, Declared, DeclaredResult, Exports, Table};
}
