//! The entries of a declaration, and the manifest that they spell at compile time.
use crate::{raw, OptionType, Requirement, Result, Value};

type Link<S> = fn(&mut S, Value) -> Result;
type Save<S> = fn(&mut S, &mut Vec<u8>) -> Result;
type Load<S> = fn(&mut S, i64, &mut &[u8]) -> Result;

pub struct Entry<S> {
    /// Empty for a saved field, which has no line of its own.
    pub key: &'static str,
    pub name: &'static str,
    pub signature: Option<(&'static [&'static str], &'static str)>,
    pub attributes: [(&'static str, &'static str); 8],
    pub attribute_count: usize,
    pub is_handle: bool,
    pub link: Option<Link<S>>,
    /// The name again, ending in a NUL, and the function.
    pub export: Option<(&'static str, raw::Function)>,
    pub save: Option<Save<S>>,
    pub load: Option<Load<S>>,
}

impl<S> Entry<S> {
    // Before Rust 1.83, a const fn may not name a type that holds `&mut`, as these functions' types do.
    const EMPTY: Self = Entry {
        key: "",
        name: "",
        signature: None,
        attributes: [("", ""); 8],
        attribute_count: 0,
        is_handle: false,
        link: None,
        export: None,
        save: None,
        load: None,
    };

    pub const fn line(key: &'static str, name: &'static str) -> Self {
        let mut entry = Self::EMPTY;
        (entry.key, entry.name) = (key, name);
        entry
    }

    /// `_field` is never called: it is how a macro that knows a field's name can tell its type.
    pub const fn option<T: OptionType>(name: &'static str, _field: fn(&S) -> &T) -> Self {
        let mut entry = Self::line("option", name);
        entry.is_handle = T::IS_HANDLE;
        entry.with(".type", T::NAME)
    }

    pub const fn import<T: Requirement>(key: &'static str, name: &'static str, _field: fn(&S) -> &T) -> Self {
        let mut entry = Self::line(key, if let Some(service) = T::SERVICE { service } else { name });
        entry.is_handle = true;
        entry.signature = Some((T::ARGUMENTS, T::RESULT));
        entry
    }

    pub const fn with(mut self, attribute: &'static str, text: &'static str) -> Self {
        self.attributes[self.attribute_count] = (attribute, text);
        self.attribute_count += 1;
        self
    }

    pub const fn min(self, text: &'static str) -> Self {
        self.with(".min", text)
    }

    pub const fn max(self, text: &'static str) -> Self {
        self.with(".max", text)
    }

    pub const fn choices(self, text: &'static str) -> Self {
        self.with(".choices", text)
    }

    pub const fn required(self) -> Self {
        self.with(".required", "true")
    }

    pub const fn rare(self) -> Self {
        self.with(".rare", "true")
    }

    pub const fn each(self, option: &'static str) -> Self {
        self.with(".each", option)
    }

    /// Custom state has no name, so that it can take over from any version.
    pub(crate) fn label(&self) -> &'static str {
        match self.key {
            "" => self.name,
            _ => "",
        }
    }

    /// With an empty name, whether there is any entry with this key.
    pub const fn is_among(entries: &[Self], key: &str, name: &str) -> bool {
        let mut i = 0;
        while i < entries.len() {
            if same(entries[i].key, key) && (name.is_empty() || same(entries[i].name, name)) {
                return true;
            }
            i += 1;
        }
        false
    }
}

const fn same(left: &str, right: &str) -> bool {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    let mut i = 0;
    while i < left.len() && i < right.len() && left[i] == right[i] {
        i += 1;
    }
    i == left.len() && i == right.len()
}

macro_rules! event_names {
    ($($event:ident)*) => {
        &[$(stringify!($event)),*]
    };
}

pub(crate) const EVENTS: &[&str] = crate::__events!(event_names!());

pub const fn is_event(name: &str) -> bool {
    let mut i = 0;
    while i < EVENTS.len() && !same(EVENTS[i], name) {
        i += 1;
    }
    i < EVENTS.len()
}

/// A function has no size, unlike the constant that stands in for one that is not written.
pub const fn is_written<T>(_function: &T) -> bool {
    std::mem::size_of::<T>() == 0
}

/// Counts all that is added, and keeps what fits.
struct Text<const N: usize> {
    bytes: [u8; N],
    size: usize,
}

impl<const N: usize> Text<N> {
    const fn add(mut self, part: &str) -> Self {
        let part = part.as_bytes();
        let mut i = 0;
        while i < part.len() {
            assert!(part[i] != 0, "the text of a declaration may hold no NUL");
            if self.size < N {
                self.bytes[self.size] = part[i];
            }
            self.size += 1;
            i += 1;
        }
        self
    }

    const fn end_line(mut self) -> Self {
        self.size += 1;
        self
    }

    const fn add_entry<S>(mut self, entry: &Entry<S>) -> Self {
        self = self.add(entry.key).add("=").add(entry.name);
        if let Some((arguments, result)) = entry.signature {
            assert!(arguments.len() <= 4, "a method has at most four arguments");
            self = self.add("(");
            let mut i = 0;
            while i < arguments.len() {
                self = self.add(if i > 0 { ", " } else { "" }).add(arguments[i]);
                i += 1;
            }
            self = self.add(") -> ").add(result);
        }
        let mut i = 0;
        while i < entry.attribute_count {
            self = self.end_line().add(entry.attributes[i].0).add("=").add(entry.attributes[i].1);
            i += 1;
        }
        self.end_line()
    }

    const fn of<S>(entries: &[Entry<S>]) -> Self {
        let mut text = Text { bytes: [0; N], size: 0 }.add("abi=").add(raw::ABI_TEXT).end_line();
        let mut i = 0;
        while i < entries.len() {
            if !entries[i].key.is_empty() {
                text = text.add_entry(&entries[i]);
            }
            i += 1;
        }
        if Entry::is_among(entries, "", "") && !Entry::is_among(entries, "state", "") {
            text = text.add("state=1").end_line();
        }
        text
    }
}

/// With the padding that a note needs.
pub const fn manifest_size<S>(entries: &[Entry<S>]) -> usize {
    (Text::<0>::of(entries).size + 3) & !3
}

#[repr(C, align(4))]
pub struct Note<const N: usize> {
    owner_size: u32,
    text_size: u32,
    kind: u32,
    owner: [u8; 8],
    pub text: [u8; N],
}

impl<const N: usize> Note<N> {
    pub const fn new<S>(entries: &[Entry<S>]) -> Self {
        Note {
            owner_size: raw::NOTE_OWNER.len() as u32,
            text_size: N as u32,
            kind: raw::NOTE_TYPE,
            owner: raw::NOTE_OWNER,
            text: Text::of(entries).bytes,
        }
    }
}
