//! The declaration, and how it expands.

/// Declares a hook: a type that is `Default`, then the hook's name, version and one line about it, then entries of the
/// kinds below. It makes the manifest, the table and the imports. Write it once in a crate of type `cdylib`.
///
/// - `on(event)`: you write `fn event(&mut self, run: &mut Run) -> Result`.
/// - `provides(name, fn(A, B) -> R)`: you write `fn name(&mut self, run: &mut Run, a: A, b: B) -> Result<R>`. The types
///   are those of [`Wire`](crate::Wire).
/// - `requires(field)` links a [`Method`](crate::Method) or a service from [`host`](crate::host). After
///   `optional(field)`, `is_linked()` is false if nobody provides it.
/// - `option(field, "default", "help")` fills a field of an [`OptionType`](crate::OptionType) from the config. The
///   default is text, as a user would write it. Chain `.min("0")`, `.max("1")`, `.choices("a, b")`, `.required()`,
///   `.rare()` or `.each("option")` to say more.
/// - `saved(field)` keeps a field of a [`Saved`](crate::Saved) type in checkpoints. Their version is 1 unless
///   `state_version(2)` says otherwise; raise it when their meaning changes.
/// - `custom_state(version, oldest)`, in place of saved fields: you write `fn save_state(&self) -> Result<Vec<u8>>`,
///   and `fn load_state(&mut self, version: i64, state: &[u8]) -> Result` for every version from `oldest` on.
/// - `before("hook")` and `after("hook")`: the order within an event, where that hook is loaded.
/// - `output("name")`: a file or folder that it makes in the output folder, so that none is written over.
/// - `external("skip")`: it acts outside the output folder, so it is not rehearsed. With `"rehearse"` it is, and holds
///   back by itself when `run.rehearsal` is set.
/// - `ranks("all")`: it runs on all ranks, with one state. `"each"` saves a state for each, and with `"first"` it runs on
///   rank 0 alone. The default is first for a hook with `output` or `external`, and otherwise all.
/// - `field("key", "value")`: any other line of the manifest.
#[macro_export]
macro_rules! hook {
    ($Hook:ty, $name:expr, $version:expr, $about:expr
     $(, $kind:ident $details:tt $(.$attribute:ident($($text:expr)?))*)* $(,)?) => {
        const _: () = {
            impl $crate::detail::Declared for $Hook {
                const ENTRIES: &'static [$crate::detail::Entry<Self>] = &[
                    $crate::detail::Entry::line("name", $name),
                    $crate::detail::Entry::line("version", $version),
                    $crate::detail::Entry::line("about", $about),
                    $($crate::__entry!($Hook, $kind $details)$(.$attribute($($text)?))*,)*
                ];

                fn table() -> &'static $crate::detail::Table {
                    &SSLRUN_TABLE
                }
            }

            const SSLRUN_ENTRIES: &[$crate::detail::Entry<$Hook>] = <$Hook as $crate::detail::Declared>::ENTRIES;

            // The table points into the note, which keeps it through --gc-sections and LTO.
            #[used]
            #[link_section = ".note.sslrun"]
            static SSLRUN_NOTE: $crate::detail::Note<{ $crate::detail::manifest_size(SSLRUN_ENTRIES) }> =
                $crate::detail::Note::new(SSLRUN_ENTRIES);
            static SSLRUN_EXPORTS: $crate::detail::Exports<{ SSLRUN_ENTRIES.len() }> =
                $crate::detail::Exports::new(SSLRUN_ENTRIES);
            static SSLRUN_TABLE: $crate::detail::Table =
                $crate::detail::Table::new::<$Hook, { SSLRUN_ENTRIES.len() }>(&SSLRUN_NOTE.text, &SSLRUN_EXPORTS);

            #[no_mangle]
            extern "C" fn sslrun_hook_entry() -> *const $crate::detail::Hook {
                &SSLRUN_TABLE.0
            }

            $crate::__events!($crate::__refuse_undeclared!($Hook, SSLRUN_ENTRIES,));
        };
    };
}

/// Appends the events, in the order of a run, to the arguments of a macro.
#[doc(hidden)]
#[macro_export]
macro_rules! __events {
    ($($path:ident)::+!($($first:tt)*)) => {
        $($path)::+! {
            $($first)*
            on_start on_epoch_start on_pixels on_batch on_forward on_loss on_backward on_update on_skip on_step
            on_eval on_epoch_end on_safe_point on_checkpoint on_error on_end
        }
    };
}

/// A type's own function hides a trait's constant of the same name, which shows whether it is written.
#[doc(hidden)]
#[macro_export]
macro_rules! __refuse_undeclared {
    ($Hook:ty, $entries:ident, $($event:ident)*) => {
        const _: () = {
            #[allow(dead_code, non_upper_case_globals)]
            trait SslrunNotWritten {
                $(const $event: u8 = 0;)*
            }
            impl SslrunNotWritten for $Hook {}
            $(::std::assert!(
                !$crate::detail::is_written(&<$Hook>::$event)
                    || $crate::detail::Entry::is_among($entries, "on", ::std::stringify!($event)),
                ::std::concat!(
                    ::std::stringify!($event), " is written but not declared: add on(", ::std::stringify!($event), ")"
                )
            );)*
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    ($Hook:ty, on($event:ident)) => {{
        const _: () = ::std::assert!(
            $crate::detail::is_event(::std::stringify!($event)),
            ::std::concat!(::std::stringify!($event), " is not an event")
        );
        $crate::__entry!(@export $Hook, "on", $event, fn() -> ())
    }};
    ($Hook:ty, provides($method:ident, fn($($Argument:ty),*))) => {
        $crate::__entry!($Hook, provides($method, fn($($Argument),*) -> ()))
    };
    ($Hook:ty, provides($method:ident, fn($($Argument:ty),*) -> $R:ty)) => {
        $crate::detail::Entry {
            signature: Some((&[$(<$Argument as $crate::Wire>::NAME),*], <$R as $crate::Wire>::NAME)),
            ..$crate::__entry!(@export $Hook, "provides", $method, fn($($Argument),*) -> $R, reply)
        }
    };
    (@export $Hook:ty, $key:literal, $method:ident, fn($($Argument:ty),*) -> $R:ty $(, $reply:ident)?) => {{
        unsafe extern "C" fn export(memory: *mut ::std::ffi::c_void, call: *mut $crate::detail::Call) -> i32 {
            $crate::detail::enter(memory, call, |hook: &mut $Hook, run, mut _arguments| {
                // The tuple and this type are there to make the compiler's messages name the function.
                #[allow(non_camel_case_types)]
                enum $method {}
                let result = <$Hook>::$method(hook, run $(, (_arguments.take::<$Argument>()?,).0)*);
                let result = $crate::detail::DeclaredResult::<$method, $R>::get(result);
                $(let result = $crate::detail::$reply(run, result?);)?
                result
            })
        }
        $crate::detail::Entry::<$Hook> {
            export: Some((::std::concat!(::std::stringify!($method), "\0"), export)),
            ..$crate::detail::Entry::line($key, ::std::stringify!($method))
        }
    }};
    ($Hook:ty, requires($field:ident)) => {
        $crate::__entry!(@import $Hook, "requires", $field)
    };
    ($Hook:ty, optional($field:ident)) => {
        $crate::__entry!(@import $Hook, "optional", $field)
    };
    (@import $Hook:ty, $key:literal, $field:ident) => {
        $crate::detail::Entry::<$Hook> {
            link: Some(|hook, value| $crate::Requirement::link(&mut hook.$field, value)),
            ..$crate::detail::Entry::<$Hook>::import($key, ::std::stringify!($field), |hook| &hook.$field)
        }
    };
    ($Hook:ty, option($field:ident, $default:expr, $help:expr)) => {
        $crate::detail::Entry::<$Hook> {
            link: Some(|hook, value| $crate::OptionType::link(&mut hook.$field, value)),
            ..$crate::detail::Entry::<$Hook>::option(::std::stringify!($field), |hook| &hook.$field)
        }
        .with(".default", $default)
        .with(".help", $help)
    };
    ($Hook:ty, saved($field:ident)) => {
        $crate::detail::Entry::<$Hook> {
            save: Some(|hook, out| Ok($crate::Saved::put(&hook.$field, out))),
            load: Some(|hook, _, bytes| $crate::Saved::take(bytes).map(|value| hook.$field = value)),
            ..$crate::detail::Entry::line("", ::std::stringify!($field))
        }
    };
    ($Hook:ty, state_version($version:literal)) => {
        $crate::detail::Entry::line("state", ::std::stringify!($version))
    };
    ($Hook:ty, custom_state($version:literal, $oldest:literal)) => {
        $crate::detail::Entry::<$Hook> {
            save: Some(|hook, out| Ok(<Vec<u8> as $crate::Saved>::put(&<$Hook>::save_state(hook)?, out))),
            load: Some(|hook, version, bytes| {
                <$Hook>::load_state(hook, version, &<Vec<u8> as $crate::Saved>::take(bytes)?)
            }),
            ..$crate::detail::Entry::line("state", ::std::stringify!($version))
        }
        .with(".oldest", ::std::stringify!($oldest))
    };
    ($Hook:ty, before($hook:expr)) => {
        $crate::detail::Entry::line("before", $hook)
    };
    ($Hook:ty, after($hook:expr)) => {
        $crate::detail::Entry::line("after", $hook)
    };
    ($Hook:ty, output($name:expr)) => {
        $crate::detail::Entry::line("output", $name)
    };
    ($Hook:ty, external($how:expr)) => {
        $crate::detail::Entry::line("external", $how)
    };
    ($Hook:ty, ranks($which:expr)) => {
        $crate::detail::Entry::line("ranks", $which)
    };
    ($Hook:ty, field($key:expr, $value:expr)) => {
        $crate::detail::Entry::line($key, $value)
    };
    ($Hook:ty, $kind:ident $details:tt) => {
        ::std::compile_error!(::std::concat!(
            ::std::stringify!($kind), ::std::stringify!($details),
            " is no entry of a declaration; the documentation of sslrun::hook! lists them"
        ))
    };
}
