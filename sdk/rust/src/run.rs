//! One call into a hook.
use std::borrow::Cow;
use std::ffi::OsStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::raw::c_char;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::raw::{self, Standing};

/// Whom a handle was given to: an instance for its whole life, or one call into it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Scope {
    pub instance: u64,
    pub call: Option<u64>,
}

/// Where the run stands, as the fields of [`Standing`], and the key to all that the host lends until the handler
/// returns, which is the lifetime `'h`.
///
/// Selections may overlap, and any other hook may write to a tensor. So the elements of a tensor are borrowed from the
/// run: reading takes `&Run`, while writing, and every call that might write, takes `&mut Run`. The compiler then
/// refuses a slice that could change under its reader.
pub struct Run<'h> {
    standing: Standing,
    pub(crate) call: *mut raw::Call,
    pub(crate) scope: Scope,
    lent: PhantomData<&'h raw::Call>,
}

impl<'h> Run<'h> {
    /// # Safety
    /// The call must last for `'h`, and no other `Run` may be usable meanwhile.
    pub(crate) unsafe fn new(call: *mut raw::Call, scope: Scope) -> Self {
        Run { standing: (*(*call).run).standing, call, scope, lent: PhantomData }
    }

    /// The host may change its struct during a call, so the hook only ever sees a copy.
    pub(crate) fn refresh(&mut self) {
        self.standing = self.raw().standing;
    }

    /// The same over all attempts.
    pub fn id(&self) -> Cow<'h, str> {
        Self::text(self.raw().id)
    }

    /// The output folder. It is absolute, and exists from `on_start` on.
    pub fn out_dir(&self) -> &'h Path {
        // SAFETY: the run's text lasts until the handler returns.
        Path::new(OsStr::from_bytes(unsafe { raw::text(self.raw().out_dir) }))
    }

    /// The resolved config as YAML, without secrets.
    pub fn config(&self) -> Cow<'h, str> {
        Self::text(self.raw().config)
    }

    /// The event's own text, or "".
    pub fn detail(&self) -> Cow<'h, str> {
        Self::text(self.raw().detail)
    }

    /// This hook's name in this run.
    pub fn instance(&self) -> Cow<'h, str> {
        // SAFETY: the call lasts for 'h.
        Self::text(unsafe { (*self.call).instance })
    }

    /// The instance that made this call, or "host".
    pub fn caller(&self) -> Cow<'h, str> {
        // SAFETY: the call lasts for 'h.
        Self::text(unsafe { (*self.call).caller })
    }

    fn raw(&self) -> &raw::Run {
        // SAFETY: the call and its run last for 'h, and no caller keeps this reference over a call to the host.
        unsafe { &*(*self.call).run }
    }

    fn text(text: *const c_char) -> Cow<'h, str> {
        // SAFETY: the text of a call and of its run lasts until the handler returns.
        String::from_utf8_lossy(unsafe { raw::text(text) })
    }
}

impl Deref for Run<'_> {
    type Target = Standing;

    fn deref(&self) -> &Standing {
        &self.standing
    }
}
