//! The host's services. Give the hook a field of such a type, and name it in `requires`. `hook.h` says in full what
//! each does, and when it fails.
use std::path::{Path, PathBuf};

use crate::handles::Handle;
use crate::{Modules, MutableTensors, Requirement, Result, Run, Tensor, Tensors, Value, Wire};

macro_rules! invoke {
    ($handle:expr, $run:ident, $args:expr) => {
        $handle.invoke($run, $args)
    };
    ($handle:expr, $run:ident, $args:expr, mut) => {
        $handle.invoke_mut($run, $args)
    };
}

/// `[mut]` marks a service that may write to a tensor, or change where the run stands. A lifetime marks one whose
/// result is borrowed until the handler returns.
macro_rules! services {
    ($($(#[$doc:meta])* $Type:ident = $name:ident $(<$life:lifetime>)? $([$mut:tt])?
       ($($argument:ident: $Argument:ty),*) -> $R:ty;)*) => {
        $(
            $(#[$doc])*
            #[derive(Default)]
            pub struct $Type(Handle);

            impl $Type {
                #[doc = concat!("Calls `host.", stringify!($name), "`.")]
                pub fn call$(<$life>)?(&self, run: &$($mut)? Run$(<$life>)?, $($argument: $Argument),*) -> Result<$R> {
                    invoke!(self.0, run, [$(&$argument),*] $(, $mut)?)?.get::<$R>()
                }

                /// False if it is optional, and this host does not have it.
                pub fn is_linked(&self) -> bool {
                    self.0.is_linked()
                }
            }

            impl$(<$life>)? Requirement for $Type {
                const SERVICE: Option<&'static str> = Some(concat!("host.", stringify!($name)));
                const ARGUMENTS: &'static [&'static str] = &[$(<$Argument as Wire>::NAME),*];
                const RESULT: &'static str = <$R as Wire>::NAME;

                fn link(&mut self, value: Value) -> Result {
                    self.0 = Handle::new(value)?;
                    Ok(())
                }
            }
        )*

        #[cfg(test)]
        pub(crate) const ALL: &[(&str, &[&str], &str)] = &[$((stringify!($name), $Type::ARGUMENTS, $Type::RESULT)),*];
    };
}

services! {
    /// A line for the user, on stderr, under the hook's name.
    Log = log(line: &str) -> ();
    /// The same, as a warning.
    Warn = warn(line: &str) -> ();
    /// A vote to leave out the next update.
    Skip = skip(reason: &str) -> ();
    /// A vote to end the run at the next safe point, with status 0.
    Stop = stop(reason: &str) -> ();
    /// A vote to save at the next safe point, and end the process with status 75.
    Interrupt = interrupt(reason: &str) -> ();
    /// A vote to leave out the next update, and end the run with status 1.
    Fail = fail(reason: &str) -> ();
    /// Copies the model, the optimizer and all hooks' copies if they are finite, and says whether it did.
    Remember = remember() -> bool;
    /// A vote to leave out the next update, and go back to what was remembered.
    Rewind = rewind[mut](reason: &str) -> ();
    /// From the next step on, these parameters get no gradient and no update, or get them again.
    Freeze = freeze(parameters: &MutableTensors, frozen: bool) -> ();
    /// In `on_safe_point`, asks for a resumable checkpoint. Elsewhere, writes a snapshot. Gives its folder.
    Save = save(label: &str) -> PathBuf;
    /// From now on only this many of the newest checkpoints are kept, and those that are held. 0 keeps all.
    KeepCheckpoints = keep_checkpoints(count: i64) -> ();
    /// Points `checkpoints/LABEL` at the newest checkpoint, which is kept until the label moves.
    HoldCheckpoint = hold_checkpoint(label: &str) -> ();
    /// Writes a selection as safetensors. A relative path starts at the output folder.
    SaveTensors = save_tensors(tensors: &Tensors, file: &Path) -> ();
    /// Every metric written since this step began.
    Metrics = metrics() -> Vec<(String, f64)>;
    /// The loaded hooks in their order: instance, name, version and digest.
    Hooks = hooks() -> Vec<(String, String, String, String)>;
    /// The seconds spent so far in this process, by phase and by hook.
    Timings = timings() -> Vec<(String, f64)>;
    /// The name of the training image with this value of `samples.index`.
    SampleName = sample_name(index: i64) -> String;
    /// Whether the selected tensors hold no NaN and no infinity.
    AllFinite = all_finite(tensors: &Tensors) -> bool;
    /// The name of the first selected tensor that holds a NaN or an infinity, or "".
    FirstNonFinite = first_non_finite(tensors: &Tensors) -> String;
    /// The 2-norm of all the selected tensors together.
    Norm = norm(tensors: &Tensors) -> f64;
    /// Multiplies the selected tensors.
    Scale = scale[mut](tensors: &MutableTensors, factor: f64) -> ();
    /// Moves the first selection towards the second, pairing them in order. A weight of 1 copies exactly.
    Lerp = lerp[mut](tensors: &MutableTensors, towards: &Tensors, weight: f64) -> ();
    /// The selected tensors, whole, as a single rank would hold them. All ranks must call it.
    Gather = gather<'h>(tensors: &Tensors) -> Vec<Tensor<'h>>;
    /// In `on_loss`, adds a term to the loss, given its gradient for one tensor, in that tensor's memory order.
    AddLoss = add_loss[mut](tensor: Tensor, value: f64, gradient: &[f32]) -> ();
    /// In `on_start`, says that the hook will ask for at least this many more checkpoints, which must fit on the disk.
    ExpectCheckpoints = expect_checkpoints(count: i64) -> ();
    /// The name and the 2-norm of each selected tensor.
    Norms = norms(tensors: &Tensors) -> Vec<(String, f64)>;
    /// A knob's present value, with all factors.
    KnobValue = knob_value(knob: &str) -> f64;
    /// From the next step on, those of the modules that the pattern matches are frozen, or are trained again.
    FreezeModules = freeze_modules(modules: &Modules, pattern: &str, frozen: bool) -> ();
    /// From the next step on, those of the modules that the pattern matches run as in evaluation, or no longer do.
    EvalMode = eval_mode(modules: &Modules, pattern: &str, is_on: bool) -> ();
    /// Features from the "trunk" or the "teacher", of normalised images as `[images, side, side, channels]`.
    Embed = embed<'h>(from: &str, images: &[f32], side: i64) -> Tensor<'h>;
    /// The same, of the "train" or "test" images with these indices.
    EmbedSamples = embed_samples<'h>(from: &str, split: &str, indices: &[i64]) -> Tensor<'h>;
    /// A vote to run the kNN evaluation after the next `on_step` has ended.
    Evaluate = evaluate(reason: &str) -> ();
    /// Gives the loggers an image: values from 0 to 1, as `[height, width, channels]`.
    LogImage = log_image(name: &str, pixels: &[f32], height: i64, width: i64) -> ();
    /// Gives the loggers a histogram of these values.
    LogHistogram = log_histogram(name: &str, values: &[f32]) -> ();
    /// Gives the loggers a text.
    LogText = log_text(name: &str, text: &str) -> ();
    /// What hooks have logged since this one last asked: kind, name, step, bytes and numbers.
    Media = media() -> Vec<(String, String, i64, Vec<u8>, Vec<f64>)>;
    /// The resolved config, as dotted keys and their values.
    Config = config() -> Vec<(String, String)>;
    /// What `summary.json` would hold now.
    Summary = summary() -> String;
    /// Names a file as a result of the run. A relative path starts at the output folder.
    AddResult = add_result(file: &Path) -> ();
    /// The results that exist.
    Results = results() -> Vec<PathBuf>;
    /// Queues a request for another thread to send, and gives its number.
    HttpRequest = http_request(method: &str, url: &str, headers: &[String], body: &[u8]) -> i64;
    /// A request's status and body; or 0 while it is under way; or -1, and the reason why there is no answer.
    HttpResponse = http_response(request: i64, wait_seconds: f64) -> (i64, Vec<u8>);
    /// Has another thread copy the run to a bucket, with these further files and folders of the output folder.
    Upload = upload(url: &str, keep: i64, also: &[String]) -> ();
    /// Waits up to so many seconds, and says whether all that was asked for is in its bucket.
    WaitForUploads = wait_for_uploads(seconds: f64) -> bool;
}
