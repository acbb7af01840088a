//! Saved fields as bytes. Each is written after its name, so state from another layout is refused and never misread.
use std::collections::{BTreeMap, VecDeque};

use crate::manifest::Entry;
use crate::Result;

/// A type that `saved` can keep in checkpoints: numbers, `bool`, `String`, and an `Option`, `Vec`, `VecDeque`,
/// `BTreeMap`, array or tuple of those. For a struct of your own, put and take its fields in one order.
pub trait Saved: Sized {
    /// Appends the value.
    fn put(&self, out: &mut Vec<u8>);

    /// Takes a value from the front of `bytes`.
    fn take(bytes: &mut &[u8]) -> Result<Self>;
}

macro_rules! numbers {
    ($($Type:ty),*) => {$(
        impl Saved for $Type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Result<Self> {
                let size = std::mem::size_of::<Self>();
                let front = bytes.get(..size).ok_or("the saved state is shorter than this hook's")?;
                *bytes = &bytes[size..];
                Ok(Self::from_le_bytes(front.try_into()?))
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

impl Saved for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        Ok(u8::take(bytes)? != 0)
    }
}

impl Saved for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        Ok(String::from_utf8(Vec::take(bytes)?)?)
    }
}

impl<T: Saved> Saved for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        bool::take(bytes)?.then(|| T::take(bytes)).transpose()
    }
}

macro_rules! sequences {
    ($($Sequence:ident),*) => {$(
        impl<T: Saved> Saved for $Sequence<T> {
            fn put(&self, out: &mut Vec<u8>) {
                (self.len() as u64).put(out);
                self.iter().for_each(|item| item.put(out));
            }

            fn take(bytes: &mut &[u8]) -> Result<Self> {
                (0..u64::take(bytes)?).map(|_| T::take(bytes)).collect()
            }
        }
    )*};
}

sequences!(Vec, VecDeque);

impl<K: Saved + Ord, V: Saved> Saved for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        Ok(Vec::<(K, V)>::take(bytes)?.into_iter().collect())
    }
}

impl<T: Saved, const N: usize> Saved for [T; N] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self> {
        let items: Vec<T> = (0..N).map(|_| T::take(bytes)).collect::<Result<_>>()?;
        Ok(items.try_into().unwrap_or_else(|_| unreachable!()))
    }
}

macro_rules! tuple {
    ($($Item:ident $index:tt),*) => {
        impl<$($Item: Saved),*> Saved for ($($Item,)*) {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$index.put(out);)*
            }

            fn take(bytes: &mut &[u8]) -> Result<Self> {
                Ok(($($Item::take(bytes)?,)*))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

pub(crate) fn save<S>(entries: &[Entry<S>], hook: &mut S) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for entry in entries {
        if let Some(save) = entry.save {
            entry.label().to_string().put(&mut out);
            save(hook, &mut out)?;
        }
    }
    Ok(out)
}

pub(crate) fn load<S>(entries: &[Entry<S>], hook: &mut S, version: i64, mut bytes: &[u8]) -> Result {
    for entry in entries {
        if let Some(load) = entry.load {
            let label = String::take(&mut bytes)?;
            if label != entry.label() {
                return Err(format!("the saved state has '{label}' for '{}'", entry.label()).into());
            }
            load(hook, version, &mut bytes)?;
        }
    }
    match bytes {
        [] => Ok(()),
        _ => Err("the saved state is longer than this hook's".into()),
    }
}
