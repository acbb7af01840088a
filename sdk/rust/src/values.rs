//! The Rust types of the values that cross between hooks and the host.
use std::ffi::{CString, OsStr};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::raw::{self, Payload, Span};
use crate::run::Scope;
use crate::Result;

/// A type that a signature may hold: `bool`, `i64`, `f64`, `String`, `PathBuf`, `Vec<u8>` for bytes, another `Vec` or a
/// tuple for a list, a tensor, or a handle such as [`Tensors`](crate::Tensors). A result may also be `()`.
pub trait Wire {
    /// As a manifest spells it.
    const NAME: &'static str;
}

/// A type that a hook can be given.
pub trait Receive<'h> {
    /// The type itself, with the lifetime `'h` if it has one.
    type Lent;

    #[doc(hidden)]
    fn receive(value: Value<'h>) -> Result<Self::Lent>;
}

/// A value that a hook can give. Only this crate can implement it.
pub trait ToValue {
    #[doc(hidden)]
    fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value>;
}

/// What may be passed where a signature has the type `As`: that type, a reference to it, or its borrowed form.
pub trait Pass: ToValue {
    /// The type in the signature.
    type As;
}

/// An item of a list whose items differ in type. It is borrowed until the handler returns.
#[derive(Clone, Copy)]
pub struct Value<'h> {
    raw: raw::Value,
    pub(crate) scope: Scope,
    lent: PhantomData<&'h raw::Value>,
}

impl<'h> Value<'h> {
    /// # Safety
    /// What the value points to must last for `'h`.
    pub(crate) unsafe fn new(raw: raw::Value, scope: Scope) -> Self {
        Value { raw, scope, lent: PhantomData }
    }

    /// Fails if the item is of another type.
    pub fn get<T: Receive<'h>>(self) -> Result<T::Lent> {
        T::receive(self)
    }

    pub(crate) fn payload<T: Wire>(self, tag: u32) -> Result<Payload> {
        let lends_less = tag == raw::TENSOR && self.raw.tag == raw::MUTABLE_TENSOR;
        if self.raw.tag != tag && !lends_less {
            return Err(format!("a value is not of type {}", T::NAME).into());
        }
        Ok(self.raw.payload)
    }

    fn items(self) -> Result<impl ExactSizeIterator<Item = Value<'h>>> {
        // SAFETY: the tag says that it is a list, and its items last as long as it does.
        let items: &'h [raw::Value] = unsafe { self.payload::<Vec<bool>>(raw::LIST)?.list.get() };
        Ok(items.iter().map(move |&raw| Value { raw, ..self }))
    }
}

/// Owns what converted values point to.
#[derive(Default)]
pub struct Scratch {
    pub(crate) scope: Scope,
    bytes: Vec<Vec<u8>>,
    lists: Vec<Vec<raw::Value>>,
}

impl Scratch {
    pub(crate) fn new(scope: Scope) -> Self {
        Scratch { scope, ..Default::default() }
    }

    fn keep(&mut self, bytes: Vec<u8>) -> Span<u8> {
        self.bytes.push(bytes);
        Span::of(&self.bytes[self.bytes.len() - 1])
    }

    pub(crate) fn text(&mut self, text: &[u8]) -> Result<*const std::os::raw::c_char> {
        let text = CString::new(text).map_err(|_| "text that holds a NUL cannot be passed")?;
        Ok(self.keep(text.into_bytes_with_nul()).items.cast())
    }

    fn list(&mut self, items: Vec<raw::Value>) -> raw::Value {
        self.lists.push(items);
        raw::Value { tag: raw::LIST, payload: Payload { list: Span::of(&self.lists[self.lists.len() - 1]) } }
    }
}

/// For a type that owns its content, and for its borrowed forms: the name, the tag, and conversions both ways.
macro_rules! wire {
    ($Type:ty, $name:literal, $tag:ident, |$payload:ident| $read:expr, [$($Given:ty),*], $write:tt) => {
        impl<'h> Receive<'h> for $Type {
            type Lent = Self;

            fn receive(value: Value<'h>) -> Result<Self> {
                let $payload = value.payload::<Self>(raw::$tag)?;
                // SAFETY: the tag says which member is set, and what it points to lasts for 'h.
                Ok(unsafe { $read })
            }
        }
        wire!(@given $Type, $Type, $name, $tag, $write);
        $(wire!(@given $Given, $Type, $name, $tag, $write);)*
    };
    (@given $Given:ty, $Type:ty, $name:literal, $tag:ident, { |$source:ident, $scratch:pat_param| $write:expr }) => {
        impl Wire for $Given {
            const NAME: &'static str = $name;
        }

        impl ToValue for $Given {
            fn to_value(&self, $scratch: &mut Scratch) -> Result<raw::Value> {
                let $source = self;
                Ok(raw::Value { tag: raw::$tag, payload: $write })
            }
        }

        impl Pass for $Given {
            type As = $Type;
        }
    };
}

wire!(bool, "bool", BOOL, |it| it.boolean, [], { |it, _| Payload { boolean: *it } });
wire!(i64, "i64", I64, |it| it.i64, [], { |it, _| Payload { i64: *it } });
wire!(f64, "f64", F64, |it| it.f64, [], { |it, _| Payload { f64: *it } });
wire!(String, "str", STR, |it| String::from_utf8_lossy(raw::text(it.str)).into_owned(), [str], {
    |it, scratch| Payload { str: scratch.text(it.as_bytes())? }
});
wire!(PathBuf, "str", STR, |it| OsStr::from_bytes(raw::text(it.str)).into(), [Path], {
    |it, scratch| Payload { str: scratch.text(it.as_os_str().as_bytes())? }
});
wire!(Vec<u8>, "bytes", BYTES, |it| it.bytes.get().to_vec(), [[u8]], {
    |it, scratch| Payload { bytes: scratch.keep(it.to_vec()) }
});
wire!(@given [f32], Vec<u8>, "bytes", BYTES, {
    |it, scratch| Payload { bytes: scratch.keep(it.iter().flat_map(|float| float.to_ne_bytes()).collect()) }
});

impl Wire for () {
    const NAME: &'static str = "none";
}

impl Receive<'_> for () {
    type Lent = ();

    fn receive(_: Value) -> Result {
        Ok(())
    }
}

impl ToValue for () {
    fn to_value(&self, _: &mut Scratch) -> Result<raw::Value> {
        Ok(raw::NO_VALUE)
    }
}

impl<T: Wire + ?Sized> Wire for &T {
    const NAME: &'static str = T::NAME;
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value> {
        T::to_value(self, scratch)
    }
}

impl<T: Pass + ?Sized> Pass for &T {
    type As = T::As;
}

impl<'h> Receive<'h> for Value<'_> {
    type Lent = Value<'h>;

    fn receive(value: Value<'h>) -> Result<Value<'h>> {
        Ok(value)
    }
}

impl ToValue for Value<'_> {
    fn to_value(&self, _: &mut Scratch) -> Result<raw::Value> {
        Ok(self.raw)
    }
}

impl Pass for Value<'_> {
    type As = Value<'static>;
}

impl<T: ToValue> Wire for Vec<T> {
    const NAME: &'static str = "list";
}

impl<T: ToValue> Wire for [T] {
    const NAME: &'static str = "list";
}

impl<'h, T: Receive<'h>> Receive<'h> for Vec<T> {
    type Lent = Vec<T::Lent>;

    fn receive(value: Value<'h>) -> Result<Self::Lent> {
        value.items()?.map(T::receive).collect()
    }
}

macro_rules! sequences {
    ($($Sequence:ty),*) => {$(
        impl<T: ToValue> ToValue for $Sequence {
            fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value> {
                let items = self.iter().map(|item| item.to_value(scratch)).collect::<Result<_>>()?;
                Ok(scratch.list(items))
            }
        }

        impl<T: Pass> Pass for $Sequence {
            type As = Vec<T::As>;
        }
    )*};
}

sequences!(Vec<T>, [T]);

macro_rules! tuple {
    ($count:literal: $($Item:ident $index:tt),*) => {
        impl<$($Item),*> Wire for ($($Item,)*) {
            const NAME: &'static str = "list";
        }

        impl<'h, $($Item: Receive<'h>),*> Receive<'h> for ($($Item,)*) {
            type Lent = ($($Item::Lent,)*);

            fn receive(value: Value<'h>) -> Result<Self::Lent> {
                match value.items()?.collect::<Vec<_>>() {
                    items if items.len() == $count => Ok(($($Item::receive(items[$index])?,)*)),
                    items => Err(format!("expected a list of {} items, found {}", $count, items.len()).into()),
                }
            }
        }

        impl<$($Item: ToValue),*> ToValue for ($($Item,)*) {
            fn to_value(&self, scratch: &mut Scratch) -> Result<raw::Value> {
                let items = vec![$(self.$index.to_value(scratch)?),*];
                Ok(scratch.list(items))
            }
        }

        impl<$($Item: Pass),*> Pass for ($($Item,)*) {
            type As = ($($Item::As,)*);
        }
    };
}

tuple!(2: A 0, B 1);
tuple!(3: A 0, B 1, C 2);
tuple!(4: A 0, B 1, C 2, D 3);
tuple!(5: A 0, B 1, C 2, D 3, E 4);
