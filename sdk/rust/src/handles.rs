//! The fields through which a hook reaches metrics, knobs and tensors. Each must be declared as an option.
use std::cell::Cell;
use std::ops::Deref;

use crate::raw::{self, Payload};
use crate::run::Scope;
use crate::values::Scratch;
use crate::{MutableTensor, Pass, Receive, Result, Run, Tensor, ToValue, Value, Wire};

thread_local! {
    /// Counts the handles that a hook's `Default` makes, to compare with those that it declares.
    pub(crate) static UNLINKED: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Handle {
    raw: *const raw::Handle,
    owner: Scope,
}

impl Default for Handle {
    fn default() -> Self {
        UNLINKED.with(|count| count.set(count.get() + 1));
        Handle { raw: std::ptr::null(), owner: Scope::default() }
    }
}

impl Handle {
    pub fn new(value: Value) -> Result<Self> {
        // SAFETY: the tag says that it is a handle.
        Ok(Handle { raw: unsafe { value.payload::<Tensors>(raw::HANDLE)?.handle }, owner: value.scope })
    }

    pub fn is_linked(&self) -> bool {
        !self.raw.is_null()
    }

    /// Safe code can move a handle anywhere, but the host keeps it only for its owner.
    fn raw_for(&self, user: Scope) -> Result<*const raw::Handle> {
        if !self.is_linked() {
            return Err("it called an optional method that no hook provides; ask is_linked() first".into());
        }
        if self.owner != user && self.owner != (Scope { call: None, ..user }) {
            return Err("it used a handle that was given to another instance, or lent to an earlier call".into());
        }
        Ok(self.raw)
    }

    /// For a call that writes to no tensor.
    pub fn invoke<'h, const N: usize>(&self, run: &Run<'h>, args: [&dyn ToValue; N]) -> Result<Value<'h>> {
        let handle = self.raw_for(run.scope)?;
        let mut scratch = Scratch::new(run.scope);
        let mut values = [raw::NO_VALUE; N];
        for (value, arg) in values.iter_mut().zip(args) {
            *value = arg.to_value(&mut scratch)?;
        }
        let mut result = raw::NO_VALUE;
        // SAFETY: the handle is alive, `scratch` keeps the arguments, and the result lasts until the handler returns.
        let (status, result) = unsafe {
            let status = ((*handle).invoke)(handle, values.as_ptr(), N, &mut result);
            (status, Value::new(result, run.scope))
        };
        match status {
            raw::OK => Ok(result),
            _ => Err(result.get::<String>()?.into()),
        }
    }

    /// For a call that may write to any tensor, or change where the run stands.
    pub fn invoke_mut<'h, const N: usize>(&self, run: &mut Run<'h>, args: [&dyn ToValue; N]) -> Result<Value<'h>> {
        let result = self.invoke(run, args);
        run.refresh();
        result
    }
}

/// A metric that the hook reads.
#[derive(Default)]
pub struct Reads(Handle);

/// A metric's value, and the step that wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Reading {
    pub value: f64,
    pub step: i64,
}

impl Reads {
    /// The newest value, if there has been one.
    pub fn get(&self, run: &Run) -> Result<Option<Reading>> {
        let (value, step, _) = self.0.invoke(run, [])?.get::<(f64, i64, String)>()?;
        Ok((step > 0).then_some(Reading { value, step }))
    }

    /// The metric's name; empty if the option was left so.
    pub fn name(&self, run: &Run) -> Result<String> {
        Ok(self.0.invoke(run, [])?.get::<(f64, i64, String)>()?.2)
    }
}

/// A metric that the hook writes.
#[derive(Default)]
pub struct Writes(Handle);

impl Writes {
    /// Records the value at this step.
    pub fn set(&self, run: &Run, value: f64) -> Result {
        self.0.invoke(run, [&value]).map(drop)
    }
}

/// A family of metrics, with a member for each module, tensor or item of the option that `.each("option")` names.
#[derive(Default)]
pub struct WritesEach(Handle);

impl WritesEach {
    /// Records a member's value at this step.
    pub fn set(&self, run: &Run, member: &str, value: f64) -> Result {
        self.0.invoke(run, [&member, &value]).map(drop)
    }
}

/// This hook's factor on a knob, which is its configured value times the factors of all hooks.
#[derive(Default)]
pub struct Knob(Handle);

impl Knob {
    /// Fails unless the factor is finite and not negative.
    pub fn set(&self, run: &Run, factor: f64) -> Result {
        self.0.invoke(run, [&factor]).map(drop)
    }
}

/// Tensors selected by patterns.
#[derive(Default)]
pub struct Tensors(Handle);

impl Tensors {
    /// Those that exist at this event; perhaps none.
    pub fn get<'h>(&self, run: &Run<'h>) -> Result<Vec<Tensor<'h>>> {
        self.0.invoke(run, [])?.get::<Vec<Tensor>>()
    }

    /// Fails unless exactly one does.
    pub fn one<'h>(&self, run: &Run<'h>) -> Result<Tensor<'h>> {
        match self.get(run)?[..] {
            [tensor] => Ok(tensor),
            ref all => Err(format!("expected one tensor at this event, found {}", all.len()).into()),
        }
    }
}

/// A selection that the hook may write to.
#[derive(Default)]
pub struct MutableTensors(Tensors);

impl MutableTensors {
    /// Those that exist at this event; perhaps none.
    pub fn edit<'h>(&self, run: &Run<'h>) -> Result<Vec<MutableTensor<'h>>> {
        let Tensors(handle) = &self.0;
        handle.invoke(run, [])?.get::<Vec<MutableTensor>>()
    }
}

impl Deref for MutableTensors {
    type Target = Tensors;

    fn deref(&self) -> &Tensors {
        &self.0
    }
}

/// The hook's own copies of parameters or buffers. The host keeps them in checkpoints.
#[derive(Default)]
pub struct Copies(MutableTensors);

impl Deref for Copies {
    type Target = MutableTensors;

    fn deref(&self) -> &MutableTensors {
        &self.0
    }
}

/// A tensor of the hook's own, which the host optimises with the model. The option's value is its shape.
#[derive(Default)]
pub struct Parameter(MutableTensors);

impl Deref for Parameter {
    type Target = MutableTensors;

    fn deref(&self) -> &MutableTensors {
        &self.0
    }
}

/// Modules selected by patterns.
#[derive(Default)]
pub struct Modules(Handle);

impl Modules {
    /// In the model's order.
    pub fn names(&self, run: &Run) -> Result<Vec<String>> {
        self.0.invoke(run, [])?.get::<Vec<String>>()
    }
}

impl Receive<'_> for Handle {
    type Lent = Self;

    fn receive(value: Value) -> Result<Self> {
        Handle::new(value)
    }
}

impl ToValue for Handle {
    fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value> {
        Ok(raw::Value { tag: raw::HANDLE, payload: Payload { handle: self.raw_for(scratch.scope)? } })
    }
}

macro_rules! wire {
    ($($Type:ident($Inner:ty)),*) => {$(
        impl Wire for $Type {
            const NAME: &'static str = "handle";
        }

        impl Receive<'_> for $Type {
            type Lent = Self;

            fn receive(value: Value) -> Result<Self> {
                value.get::<$Inner>().map($Type)
            }
        }

        impl ToValue for $Type {
            fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value> {
                self.0.to_value(scratch)
            }
        }

        impl Pass for $Type {
            type As = Self;
        }
    )*};
}

wire!(Reads(Handle), Writes(Handle), Knob(Handle), Tensors(Handle), MutableTensors(Tensors), Copies(MutableTensors));
wire!(WritesEach(Handle), Parameter(MutableTensors), Modules(Handle));
