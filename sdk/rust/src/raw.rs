//! The structs and constants of `hook.h`, which says what they mean. A test holds them to it.
use std::ffi::{c_void, CStr};
use std::os::raw::c_char;

pub const ABI_VERSION: u32 = 1;
pub const ABI_TEXT: &str = "1";
pub const OK: i32 = 0;
pub const NOTE_OWNER: [u8; 8] = *b"ssl-run\0";
pub const NOTE_TYPE: u32 = 1;

pub const NONE: u32 = 0;
pub const BOOL: u32 = 1;
pub const I64: u32 = 2;
pub const F64: u32 = 3;
pub const STR: u32 = 4;
pub const BYTES: u32 = 5;
pub const LIST: u32 = 6;
pub const HANDLE: u32 = 7;
pub const TENSOR: u32 = 8;
pub const MUTABLE_TENSOR: u32 = 9;

pub const TENSOR_ROW_MAJOR: u32 = 2;
pub const DL_INT: u8 = 0;
pub const DL_FLOAT: u8 = 2;

/// `sslrun_bytes` and `sslrun_list`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Span<T> {
    pub items: *const T,
    pub count: usize,
}

impl<T> Span<T> {
    pub const fn of(items: &[T]) -> Self {
        Span { items: items.as_ptr(), count: items.len() }
    }

    /// # Safety
    /// The items must last, unchanged, for `'a`. If there are none, the pointer may be null.
    pub unsafe fn get<'a>(self) -> &'a [T] {
        match self.count {
            0 => &[],
            count => std::slice::from_raw_parts(self.items, count),
        }
    }
}

/// # Safety
/// The text must end in a NUL, and last for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> &'a [u8] {
    CStr::from_ptr(text).to_bytes()
}

#[repr(C)]
pub struct DlTensor {
    pub data: *mut c_void,
    pub device: [i32; 2],
    pub ndim: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct Tensor {
    pub size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub count: i64,
    pub dl: DlTensor,
    pub stream: *mut c_void,
    pub whole_shape: *const i64,
    pub shard_offset: i64,
    pub retain: Option<unsafe extern "C" fn(*const Tensor) -> *mut c_void>,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union Payload {
    pub boolean: bool,
    pub i64: i64,
    pub f64: f64,
    pub str: *const c_char,
    pub bytes: Span<u8>,
    pub list: Span<Value>,
    pub handle: *const Handle,
    pub tensor: *const Tensor,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    pub(crate) tag: u32,
    pub(crate) payload: Payload,
}

pub const NO_VALUE: Value = Value { tag: NONE, payload: Payload { i64: 0 } };

#[repr(C)]
pub struct Handle {
    pub size: u32,
    pub invoke: unsafe extern "C" fn(*const Handle, *const Value, usize, *mut Value) -> i32,
}

/// Where the run stands.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub(crate) size: u32,
    /// This is a tiny run in a scratch folder, with forced faults.
    pub rehearsal: bool,
    /// In `on_safe_point`: no step follows in this process.
    pub ending: bool,
    /// A hook has called `host.rewind` in this step, so what is wrong with it will be undone.
    pub rewinding: bool,
    /// This process among `ranks`, from 0.
    pub rank: i32,
    /// The processes that train together.
    pub ranks: i32,
    /// 1, and one more with each resume.
    pub attempt: i64,
    /// The step under way or last done, from 1; 0 before the first.
    pub step: i64,
    /// The steps of the whole run.
    pub steps: i64,
    /// The steps whose update was made. Schedules count these.
    pub updates: i64,
    /// From 1.
    pub epoch: i64,
    /// The epochs of the whole run.
    pub epochs: i64,
    /// The steps of a whole epoch.
    pub steps_per_epoch: i64,
    /// Images per update.
    pub batch_size: i64,
    /// In `on_loss`, of this part. From `on_backward` on, of `step`, with added terms. At first NaN.
    pub loss: f64,
    /// Of `step`, from `on_update` or `on_skip` on.
    pub lr: f64,
    /// Of `step`, from `on_step` on.
    pub images_per_s: f64,
}

#[repr(C)]
pub struct Run {
    pub standing: Standing,
    pub id: *const c_char,
    pub out_dir: *const c_char,
    pub config: *const c_char,
    pub detail: *const c_char,
}

/// One call into a hook.
#[repr(C)]
pub struct Call {
    pub(crate) size: u32,
    pub(crate) run: *const Run,
    pub(crate) instance: *const c_char,
    pub(crate) caller: *const c_char,
    pub(crate) args: Span<Value>,
    pub(crate) reply: unsafe extern "C" fn(*mut Call, *const Value) -> i32,
    pub(crate) fail: unsafe extern "C" fn(*mut Call, *const c_char) -> i32,
}

pub type Function = unsafe extern "C" fn(*mut c_void, *mut Call) -> i32;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Export {
    pub(crate) name: *const c_char,
    pub(crate) function: Option<Function>,
}

/// The function table.
#[repr(C)]
pub struct Hook {
    pub(crate) size: u32,
    pub(crate) abi: u32,
    pub(crate) manifest: Span<u8>,
    pub(crate) self_size: usize,
    pub(crate) create: Function,
    pub(crate) destroy: Function,
    pub(crate) exports: Span<Export>,
    pub(crate) save_state: Function,
    pub(crate) load_state: Function,
}
