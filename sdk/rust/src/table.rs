//! The function table of a declaration, and the border that no panic crosses.
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::{align_of, size_of};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::handles::UNLINKED;
use crate::manifest::Entry;
use crate::raw::{self, Call, Export, Span};
use crate::run::Scope;
use crate::values::Scratch;
use crate::{state, Receive, Result, Run, ToValue, Value};

/// A type that [`hook!`](crate::hook) has been given.
pub trait Declared: Default + 'static {
    const ENTRIES: &'static [Entry<Self>];

    fn table() -> &'static Table;
}

pub struct Table(pub raw::Hook);

// SAFETY: a table, and all that it points to, is constant.
unsafe impl Sync for Table {}

/// Room for an export per entry, and how many there are.
pub struct Exports<const N: usize>([Export; N], usize);

// SAFETY: the names are constant.
unsafe impl<const N: usize> Sync for Exports<N> {}

impl<const N: usize> Exports<N> {
    pub const fn new<S>(entries: &[Entry<S>]) -> Self {
        let mut exports = Exports([Export { name: std::ptr::null(), function: None }; N], 0);
        let mut i = 0;
        while i < entries.len() {
            if let Some((name, function)) = entries[i].export {
                exports.0[exports.1] = Export { name: name.as_ptr().cast(), function: Some(function) };
                exports.1 += 1;
            }
            i += 1;
        }
        exports
    }
}

impl Table {
    pub const fn new<S: Declared, const N: usize>(manifest: &'static [u8], exports: &'static Exports<N>) -> Self {
        assert!(align_of::<S>() <= 64, "a hook may be aligned to at most 64 bytes");
        Table(raw::Hook {
            size: size_of::<raw::Hook>() as u32,
            abi: raw::ABI_VERSION,
            manifest: Span::of(manifest),
            self_size: size_of::<Instance<S>>(),
            create: create::<S>,
            destroy: destroy::<S>,
            exports: Span { items: exports.0.as_ptr(), count: exports.1 },
            save_state: save_state::<S>,
            load_state: load_state::<S>,
        })
    }
}

/// What the host's memory holds.
struct Instance<S> {
    number: u64,
    calls: Cell<u64>,
    hook: RefCell<S>,
}

/// The arguments of one call, in order.
pub struct Arguments<'h> {
    values: std::slice::Iter<'h, raw::Value>,
    scope: Scope,
}

impl<'h> Arguments<'h> {
    unsafe fn new(call: *mut Call, scope: Scope) -> Self {
        Arguments { values: (*call).args.get().iter(), scope }
    }

    pub fn take<T: Receive<'h>>(&mut self) -> Result<T::Lent> {
        let value = self.values.next().ok_or("it was given too few arguments")?;
        // SAFETY: the arguments last until the function returns.
        unsafe { Value::new(*value, self.scope) }.get::<T>()
    }
}

/// What `Function` must return, if it is declared with the result `R`.
pub trait DeclaredResult<Function, R> {
    fn get(self) -> Result<R>;
}

impl<Function, R> DeclaredResult<Function, R> for Result<R> {
    fn get(self) -> Self {
        self
    }
}

pub fn reply(run: &Run, result: impl ToValue) -> Result {
    let mut scratch = Scratch::new(run.scope);
    let value = result.to_value(&mut scratch)?;
    // SAFETY: the call is under way, and the host copies the value. If it refuses it, it fails the call itself.
    unsafe { ((*run.call).reply)(run.call, &value) };
    Ok(())
}

unsafe fn guarded(call: *mut Call, body: impl FnOnce() -> Result) -> i32 {
    let reason = match catch_unwind(AssertUnwindSafe(|| body().map_err(|error| error.to_string()))) {
        Ok(Ok(())) => return raw::OK,
        Ok(Err(reason)) => reason,
        Err(panic) => match (panic.downcast_ref::<&str>(), panic.downcast_ref::<String>()) {
            (Some(text), _) => format!("it panicked: {text}"),
            (_, Some(text)) => format!("it panicked: {text}"),
            _ => {
                // Dropping a value of an unknown type might panic again.
                std::mem::forget(panic);
                "it panicked with something that is not text".into()
            }
        },
    };
    let reason = reason.replace('\0', "\\0") + "\0";
    ((*call).fail)(call, reason.as_ptr().cast())
}

/// Runs a handler or a provided method.
///
/// # Safety
/// `memory` and `call` must be what the host gave to a function of the table of `S`.
pub unsafe fn enter<S>(
    memory: *mut c_void,
    call: *mut Call,
    body: impl for<'h> FnOnce(&mut S, &mut Run<'h>, Arguments<'h>) -> Result,
) -> i32 {
    guarded(call, || {
        let instance = &*memory.cast::<Instance<S>>();
        let mut hook = instance.hook.try_borrow_mut().map_err(|_| "it was called from within one of its own calls")?;
        let scope = Scope { instance: instance.number, call: Some(instance.calls.replace(instance.calls.get() + 1)) };
        body(&mut hook, &mut Run::new(call, scope), Arguments::new(call, scope))
    })
}

unsafe extern "C" fn create<S: Declared>(memory: *mut c_void, call: *mut Call) -> i32 {
    static INSTANCES: AtomicU64 = AtomicU64::new(1);
    guarded(call, || {
        UNLINKED.with(|count| count.set(0));
        let mut hook = S::default();
        let declared = S::ENTRIES.iter().filter(|entry| entry.is_handle).count();
        let undeclared = UNLINKED.with(Cell::get).saturating_sub(declared);
        if undeclared > 0 {
            return Err(format!(
                "{undeclared} of its methods, services, metrics, knobs or selections would never be linked; name each \
                 such field in hook!, with requires or option"
            )
            .into());
        }
        let number = INSTANCES.fetch_add(1, Ordering::Relaxed);
        let mut links = Arguments::new(call, Scope { instance: number, call: None });
        for link in S::ENTRIES.iter().filter_map(|entry| entry.link) {
            link(&mut hook, links.take::<Value>()?)?;
        }
        memory.cast::<Instance<S>>().write(Instance { number, calls: Cell::new(0), hook: RefCell::new(hook) });
        Ok(())
    })
}

unsafe extern "C" fn destroy<S>(memory: *mut c_void, call: *mut Call) -> i32 {
    guarded(call, || {
        memory.cast::<Instance<S>>().drop_in_place();
        Ok(())
    })
}

unsafe extern "C" fn save_state<S: Declared>(memory: *mut c_void, call: *mut Call) -> i32 {
    enter(memory, call, |hook: &mut S, run, _| reply(run, state::save(S::ENTRIES, hook)?))
}

unsafe extern "C" fn load_state<S: Declared>(memory: *mut c_void, call: *mut Call) -> i32 {
    enter(memory, call, |hook: &mut S, _, mut arguments| {
        state::load(S::ENTRIES, hook, arguments.take::<i64>()?, &arguments.take::<Vec<u8>>()?)
    })
}
