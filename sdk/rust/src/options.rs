//! The types that a field may have to be filled from the config.
use std::fmt;
use std::path::PathBuf;

use crate::{
    Copies, Knob, Modules, MutableTensors, Parameter, Reads, Receive, Result, Tensors, Value, Writes, WritesEach,
};

/// `bool`, `i64`, `f64`, `String`, `PathBuf`, a `Vec` of any but the first, [`Secret`], [`Reads`], [`Writes`],
/// [`WritesEach`], [`Knob`], [`Tensors`], [`MutableTensors`], [`Copies`], [`Parameter`] or [`Modules`].
pub trait OptionType: for<'h> Receive<'h, Lent = Self> + Sized {
    /// As a manifest spells it.
    const NAME: &'static str;

    #[doc(hidden)]
    const IS_HANDLE: bool;

    #[doc(hidden)]
    fn link(&mut self, value: Value) -> Result {
        *self = value.get::<Self>()?;
        Ok(())
    }
}

/// An option that is never printed or written out.
#[derive(Clone, Default)]
pub struct Secret(String);

impl Secret {
    /// The secret itself.
    pub fn text(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Secret(..)")
    }
}

impl Receive<'_> for Secret {
    type Lent = Self;

    fn receive(value: Value) -> Result<Self> {
        value.get::<String>().map(Secret)
    }
}

macro_rules! option_types {
    (handles: $is_handle:literal; $($Type:ty = $name:literal),*) => {$(
        impl OptionType for $Type {
            const NAME: &'static str = $name;
            const IS_HANDLE: bool = $is_handle;
        }
    )*};
}

option_types! {
    handles: false;
    bool = "bool", i64 = "i64", f64 = "f64", String = "str", PathBuf = "path", Secret = "secret",
    Vec<i64> = "i64_list", Vec<f64> = "f64_list", Vec<String> = "str_list", Vec<PathBuf> = "path_list"
}

option_types! {
    handles: true;
    Reads = "reads", Writes = "writes", WritesEach = "writes_each", Knob = "knob", Modules = "modules",
    Tensors = "tensors", MutableTensors = "mutable_tensors", Copies = "copies", Parameter = "parameter"
}
