//! Holds what this crate repeats of `hook.h` to the header itself.
use std::io::Write;
use std::mem::{size_of, MaybeUninit};
use std::process::{Command, Stdio};
use std::ptr::addr_of;

use crate::testing::root;
use crate::{host, manifest, raw};

/// Runs the C compiler on the header followed by `source`, and gives its output.
fn cc(flags: &[&str], source: &str) -> String {
    let mut command = Command::new("cc");
    command.args(flags).arg("-I").arg(root().join("include")).args(["-x", "c", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.take().unwrap(), "#include <sslrun/hook.h>\n{source}").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn assert_in_c(facts: &[(String, usize)]) {
    let checks = facts.iter().map(|(what, value)| format!("_Static_assert({what} == {value}, \"{what}\");\n"));
    cc(&["-fsyntax-only"], &checks.collect::<String>());
}

/// What a line of C expands to, without spaces.
fn expand(line: &str) -> String {
    let output = cc(&["-E", "-P"], &format!("#undef bool\n#define NAME(name) name,\n@{line}"));
    output.rsplit('@').next().unwrap().replace([' ', '\n'], "")
}

fn size_of_target<T>(_: *const T) -> usize {
    size_of::<T>()
}

/// The size of a struct, and the offset and size of each field. `as` gives a field's name in C.
macro_rules! layout {
    ($Type:ty = $c:literal: $($($field:ident).+ $(as $c_field:literal)?),*) => {{
        let memory = MaybeUninit::<$Type>::uninit();
        let mut facts = vec![(format!("sizeof({})", $c), size_of::<$Type>())];
        $(
            // SAFETY: only the address is taken.
            let field = unsafe { addr_of!((*memory.as_ptr()).$($field).+) };
            let name = *[$(stringify!($field),)+ $($c_field)?].last().unwrap();
            facts.push((format!("offsetof({}, {name})", $c), field as usize - memory.as_ptr() as usize));
            facts.push((format!("sizeof((({}*)0)->{name})", $c), size_of_target(field)));
        )*
        facts
    }};
}

#[test]
fn structs_are_laid_out_as_in_c() {
    let layouts = [
        layout! { raw::Span<u8> = "sslrun_bytes": items as "data", count },
        layout! { raw::Span<raw::Value> = "sslrun_list": items, count },
        layout! { raw::Value = "sslrun_value": tag as "type", payload as "as" },
        layout! { raw::Handle = "sslrun_handle": size, invoke },
        layout! { raw::Export = "sslrun_export": name, function },
        layout! { raw::Tensor = "sslrun_tensor":
        size, flags, name, count, dl, stream, whole_shape, shard_offset, retain, release },
        layout! {
            raw::DlTensor = "DLTensor": data, device, ndim, code as "dtype.code", bits as "dtype.bits",
            lanes as "dtype.lanes", shape, strides, byte_offset
        },
        layout! {
            raw::Run = "sslrun_run": standing.size, standing.rehearsal, standing.ending, standing.rewinding,
            standing.rank, standing.ranks, standing.attempt, standing.step, standing.steps, standing.updates,
            standing.epoch, standing.epochs, standing.steps_per_epoch, standing.batch_size, standing.loss, standing.lr,
            standing.images_per_s, id, out_dir, config, detail
        },
        layout! {
            raw::Call = "sslrun_call": size, run, instance, caller, args.items as "args", args.count, reply, fail
        },
        layout! {
            raw::Hook = "sslrun_hook": size, abi, manifest, self_size, create, destroy, exports.items as "exports",
            exports.count as "export_count", save_state, load_state
        },
    ];
    assert_in_c(&layouts.concat());
}

#[test]
fn constants_are_those_of_the_header() {
    macro_rules! constants {
        ($($name:ident),*) => {
            [$((concat!("SSLRUN_", stringify!($name)).to_string(), raw::$name as usize)),*]
        };
    }
    assert_in_c(&constants!(ABI_VERSION, OK, NOTE_TYPE, TENSOR_ROW_MAJOR));
    assert_in_c(&constants!(NONE, BOOL, I64, F64, STR, BYTES, LIST, HANDLE, TENSOR, MUTABLE_TENSOR));
    assert_in_c(&[("kDLInt".into(), raw::DL_INT.into()), ("kDLFloat".into(), raw::DL_FLOAT.into())]);
    assert_eq!(expand("SSLRUN_ABI_VERSION"), raw::ABI_TEXT);
    assert_eq!(format!("{}\0", expand("SSLRUN_NOTE_OWNER").trim_matches('"')).as_bytes(), raw::NOTE_OWNER);
}

#[test]
fn every_event_is_known() {
    assert_eq!(expand("SSLRUN_EVENTS(NAME)"), manifest::EVENTS.join(",") + ",");
}

#[test]
fn every_service_has_a_type_with_its_signature() {
    let names: Vec<_> = host::ALL.iter().map(|service| service.0).collect();
    assert_eq!(expand("SSLRUN_SERVICES(NAME)"), names.join(",") + ",");
    let macros: Vec<_> = names.iter().map(|name| format!("SSLRUN_HOST_{name}")).collect();
    let ours: Vec<_> = host::ALL.iter().map(|(_, args, result)| format!("({}),{result}", args.join(","))).collect();
    assert_eq!(expand(&macros.join(";")), ours.join(";"));
}
