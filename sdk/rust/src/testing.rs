//! The stand-in host of `testing.h`. Its library is opened by the first test, so a hook itself links nothing.
use std::ffi::c_void;
use std::os::raw::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::raw::{self, Span, Standing};
use crate::run::Scope;
use crate::table::Declared;
use crate::values::Scratch;
use crate::{Receive, Result, ToValue, Value};

extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}

const RTLD_NOW: c_int = 2;

type Raw = *mut c_void;
type Text = *const c_char;

macro_rules! library {
    ($($name:ident($($Argument:ty),*) $(-> $R:ty)?;)*) => {
        struct Library {
            $($name: unsafe extern "C" fn($($Argument),*) $(-> $R)?,)*
        }

        impl Library {
            /// It is never closed.
            unsafe fn open(file: Text) -> Option<Self> {
                let library = Some(dlopen(file, RTLD_NOW)).filter(|library| !library.is_null())?;
                Some(Library {$(
                    $name: std::mem::transmute::<Raw, Option<unsafe extern "C" fn($($Argument),*) $(-> $R)?>>(
                        dlsym(library, concat!("sslrun_test_", stringify!($name), "\0").as_ptr().cast())
                    )?,
                )*})
            }
        }
    };
}

library! {
    new(*const raw::Hook) -> Raw;
    free(Raw);
    error(Raw) -> Text;
    option(Raw, Text, Text) -> i32;
    set_floats(Raw, Text, *const f32, *const i64, usize) -> i32;
    set_ints(Raw, Text, *const i64, *const i64, usize) -> i32;
    set_metric(Raw, Text, f64) -> i32;
    answer(Raw, Text, *const raw::Value) -> i32;
    run(Raw) -> *mut raw::Run;
    fire(Raw, Text) -> i32;
    call(Raw, Text, *const raw::Value, usize, *mut raw::Value) -> i32;
    restart(Raw) -> i32;
    calls(Raw) -> Text;
    metric(Raw, Text) -> f64;
    factor(Raw, Text) -> f64;
    floats(Raw, Text, *mut usize) -> *const f32;
}

/// The tree that holds bin/ssl-run. This crate is its share/sslrun/rust, unless `SSLRUN_ROOT` says otherwise.
pub(crate) fn root() -> PathBuf {
    let this_crate = Path::new(option_env!("CARGO_MANIFEST_DIR").unwrap_or("."));
    std::env::var_os("SSLRUN_ROOT").map_or_else(|| this_crate.join("../../.."), PathBuf::from)
}

/// A stand-in host, to unit-test a hook without a model or data. Options, metrics, knobs, selections and bulk maths go
/// through the trainer's own code. Every other requirement is written to a transcript, and gives a set answer.
///
/// The hook is created by the first `fire`, `call` or `restart`; give options and tensors before that.
pub struct Test {
    library: Library,
    raw: Raw,
    kept: Scratch,
}

/// Calls a function of the library on this test.
macro_rules! host {
    ($test:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: the test is alive and on its own thread, and `kept` holds all text for as long as it lives.
        unsafe { ($test.library.$function)($test.raw $(, $argument)*) }
    };
}

impl Test {
    /// Fails if the stand-in host's library is not found.
    pub fn new<Hook: Declared>() -> Result<Self> {
        let mut kept = Scratch::default();
        let file = kept.text(root().join("lib/libsslrun_testing.so").as_os_str().as_bytes())?;
        // SAFETY: the signatures are those of testing.h, and dlerror has a text after a failure.
        unsafe {
            let library = Library::open(file).ok_or_else(|| {
                let why = String::from_utf8_lossy(raw::text(dlerror()));
                format!("cannot load the stand-in host: {why}; set SSLRUN_ROOT to the folder that holds bin/ssl-run")
            })?;
            Ok(Test { raw: (library.new)(&Hook::table().0), library, kept })
        }
    }

    /// Sets an option from text, written as its default is.
    pub fn option(&mut self, name: &str, text: &str) -> Result {
        let (name, text) = (self.text(name)?, self.text(text)?);
        self.check(host!(self.option(name, text)))
    }

    /// Adds a row-major tensor, or gives it a new shape and values.
    pub fn set_floats(&mut self, name: &str, values: &[f32], shape: &[i64]) -> Result {
        fits(shape, values.len())?;
        let name = self.text(name)?;
        self.check(host!(self.set_floats(name, values.as_ptr(), shape.as_ptr(), shape.len())))
    }

    /// The same, for int64.
    pub fn set_ints(&mut self, name: &str, values: &[i64], shape: &[i64]) -> Result {
        fits(shape, values.len())?;
        let name = self.text(name)?;
        self.check(host!(self.set_ints(name, values.as_ptr(), shape.as_ptr(), shape.len())))
    }

    /// Writes a metric at the run's present step.
    pub fn set_metric(&mut self, name: &str, value: f64) -> Result {
        let name = self.text(name)?;
        self.check(host!(self.set_metric(name, value)))
    }

    /// Sets what a required method, such as "checkpoint_model" or "host.save", answers; without it, that is zero or
    /// empty. An optional method is linked only if it is given an answer before the hook is created.
    pub fn answer(&mut self, method: &str, answer: impl ToValue + 'static) -> Result {
        let (method, answer) = (self.text(method)?, answer.to_value(&mut self.kept)?);
        self.check(host!(self.answer(method, &answer)))
    }

    /// Where the hook sees the run stand: step 1 of 100, in epoch 1 of 10. Change it freely.
    pub fn run(&mut self) -> &mut Standing {
        &mut self.raw_run().standing
    }

    /// Sets what the hook sees as `run.out_dir()`.
    pub fn set_out_dir(&mut self, folder: &Path) -> Result {
        self.raw_run().out_dir = self.kept.text(folder.as_os_str().as_bytes())?;
        Ok(())
    }

    /// Sets what the hook sees as `run.detail()`.
    pub fn set_detail(&mut self, detail: &str) -> Result {
        self.raw_run().detail = self.text(detail)?;
        Ok(())
    }

    /// Fires one event, such as "on_step".
    pub fn fire(&mut self, event: &str) -> Result {
        let event = self.text(event)?;
        self.check(host!(self.fire(event)))
    }

    /// Calls a method that the hook provides, as in `test.call::<f64>("mean_of", &[&"loss", &10])`.
    pub fn call<R: for<'h> Receive<'h, Lent = R>>(&mut self, method: &str, args: &[&dyn ToValue]) -> Result<R> {
        let method = self.text(method)?;
        let args = args.iter().map(|arg| arg.to_value(&mut self.kept)).collect::<Result<Vec<_>>>()?;
        let mut result = raw::NO_VALUE;
        self.check(host!(self.call(method, args.as_ptr(), args.len(), &mut result)))?;
        // SAFETY: the result lasts until the next call on this test, and `R` borrows nothing from it.
        unsafe { Value::new(result, Scope::default()) }.get::<R>()
    }

    /// As a resume does: saves the state, destroys the hook, creates it again and restores the state.
    pub fn restart(&mut self) -> Result {
        self.check(host!(self.restart()))
    }

    /// The calls made since this was last asked, one per line, as in `host.stop("no progress")`.
    pub fn calls(&mut self) -> String {
        copy(host!(self.calls()))
    }

    /// A metric's newest value; NaN if it was never written.
    pub fn metric(&mut self, name: &str) -> f64 {
        self.text(name).map_or(f64::NAN, |name| host!(self.metric(name)))
    }

    /// The hook's factor on a knob; NaN if it turns no such knob.
    pub fn factor(&mut self, knob: &str) -> f64 {
        self.text(knob).map_or(f64::NAN, |knob| host!(self.factor(knob)))
    }

    /// A float tensor's values. After `host.add_loss`, "added.loss" is the sum of that event's terms, and "added.NAME"
    /// their gradient for the tensor NAME.
    pub fn floats(&mut self, name: &str) -> Result<Vec<f32>> {
        let (text, mut count) = (self.text(name)?, 0);
        let items = host!(self.floats(text, &mut count));
        if items.is_null() {
            return Err(format!("there is no float tensor {name}").into());
        }
        // SAFETY: the values last until the next call on this test.
        Ok(unsafe { Span { items, count }.get() }.to_vec())
    }

    fn raw_run(&mut self) -> &mut raw::Run {
        let run = host!(self.run());
        // SAFETY: it lasts as long as the test, and the host reads it only in calls that borrow the test.
        unsafe { &mut *run }
    }

    fn text(&mut self, text: &str) -> Result<Text> {
        self.kept.text(text.as_bytes())
    }

    fn check(&self, status: i32) -> Result {
        match status {
            raw::OK => Ok(()),
            _ => Err(copy(host!(self.error())).into()),
        }
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        host!(self.free());
    }
}

fn copy(text: Text) -> String {
    // SAFETY: the library gives only text that ends in a NUL, and that lasts until its next call.
    String::from_utf8_lossy(unsafe { raw::text(text) }).into_owned()
}

fn fits(shape: &[i64], count: usize) -> Result {
    match shape.iter().try_fold(1, |elements: usize, &extent| elements.checked_mul(extent.try_into().ok()?)) {
        Some(elements) if elements == count => Ok(()),
        _ => Err("the shape does not fit the number of values".into()),
    }
}
