//! Methods of other hooks.
use std::marker::PhantomData;

use crate::handles::Handle;
use crate::{Pass, Receive, Result, Run, Value, Wire};

/// What `requires` and `optional` can link: a service from [`host`](crate::host), or a [`Method`] of owned types.
pub trait Requirement {
    #[doc(hidden)]
    const SERVICE: Option<&'static str>;
    #[doc(hidden)]
    const ARGUMENTS: &'static [&'static str];
    #[doc(hidden)]
    const RESULT: &'static str;

    #[doc(hidden)]
    fn link(&mut self, value: Value) -> Result;
}

/// A method of another hook, found by the field's name, such as `Method<fn(String) -> String>`.
///
/// The signature has at most four arguments. It is spelt with the owned types of [`Wire`], and with `'static` where a
/// lifetime is due, as in `Method<fn(Tensor<'static>) -> f64>`. `call` takes their borrowed forms as well.
pub struct Method<Signature> {
    handle: Handle,
    signature: PhantomData<Signature>,
}

impl<Signature> Default for Method<Signature> {
    fn default() -> Self {
        Method { handle: Handle::default(), signature: PhantomData }
    }
}

impl<Signature> Method<Signature> {
    /// False for an optional method that nobody provides. Calling it then fails.
    pub fn is_linked(&self) -> bool {
        self.handle.is_linked()
    }
}

macro_rules! arity {
    ($($name:ident: $Argument:ident),*) => {
        impl<R: Wire, $($Argument: Wire),*> Requirement for Method<fn($($Argument),*) -> R> {
            const SERVICE: Option<&'static str> = None;
            const ARGUMENTS: &'static [&'static str] = &[$($Argument::NAME),*];
            const RESULT: &'static str = R::NAME;

            fn link(&mut self, value: Value) -> Result {
                self.handle = Handle::new(value)?;
                Ok(())
            }
        }

        impl<R, $($Argument),*> Method<fn($($Argument),*) -> R> {
            /// Gives the provider's result, or its error.
            pub fn call<'h>(&self, run: &mut Run<'h>, $($name: impl Pass<As = $Argument>),*) -> Result<R::Lent>
            where
                R: Receive<'h>,
            {
                self.handle.invoke_mut(run, [$(&$name),*])?.get::<R>()
            }
        }
    };
}

arity!();
arity!(a: A);
arity!(a: A, b: B);
arity!(a: A, b: B, c: C);
arity!(a: A, b: B, c: C, d: D);
