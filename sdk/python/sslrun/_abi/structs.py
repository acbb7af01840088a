"""The structs of hook.h. A function of the host is called without the GIL, which LibTorch's autograd needs."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    Union,
    c_bool,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)

OK, ERROR = 0, 1
TYPES = ("none", "bool", "i64", "f64", "str", "bytes", "list", "handle", "tensor", "mutable_tensor")  # by their tags
WRITABLE = 1
DL_CUDA, DL_FLOAT = 2, 2


class Span(Structure):
    _fields_ = [("data", c_void_p), ("count", c_size_t)]


class Payload(Union):
    _fields_ = [
        ("boolean", c_bool),
        ("i64", c_int64),
        ("f64", c_double),
        ("str", c_char_p),
        ("span", Span),
        ("address", c_void_p),
    ]


class Value(Structure):
    _anonymous_ = ["payload"]
    _fields_ = [("type", c_uint32), ("payload", Payload)]


class TensorStruct(Structure):
    _fields_ = [
        ("size", c_uint32),
        ("flags", c_uint32),
        ("name", c_char_p),
        ("count", c_int64),
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("stream", c_void_p),
        ("whole_shape", POINTER(c_int64)),
        ("shard_offset", c_int64),
        ("retain", c_void_p),
        ("release", c_void_p),
    ]


class HandleStruct(Structure):
    _fields_ = [("size", c_uint32), ("invoke", CFUNCTYPE(c_int32, c_void_p, POINTER(Value), c_size_t, POINTER(Value)))]


class RunStruct(Structure):
    _fields_ = [
        ("size", c_uint32),
        *((name, c_bool) for name in ("rehearsal", "ending", "rewinding")),
        *((name, c_int32) for name in ("rank", "ranks")),
        *((name, c_int64) for name in ("attempt", "step", "steps", "updates", "epoch", "epochs")),
        *((name, c_int64) for name in ("steps_per_epoch", "batch_size")),
        *((name, c_double) for name in ("loss", "lr", "images_per_s")),
        *((name, c_char_p) for name in ("id", "out_dir", "config", "detail")),
    ]


class Call(Structure):
    _fields_ = [
        ("size", c_uint32),
        ("run", POINTER(RunStruct)),
        ("instance", c_char_p),
        ("caller", c_char_p),
        ("args", POINTER(Value)),
        ("count", c_size_t),
        ("reply", CFUNCTYPE(c_int32, c_void_p, POINTER(Value))),
        ("fail", CFUNCTYPE(c_int32, c_void_p, c_char_p)),
    ]


HookFunction = CFUNCTYPE(c_int32, c_void_p, c_void_p)
Retain = CFUNCTYPE(c_void_p, c_void_p)
Release = CFUNCTYPE(None, c_void_p)


class Export(Structure):
    _fields_ = [("name", c_char_p), ("function", HookFunction)]


class Table(Structure):
    _fields_ = [
        ("size", c_uint32),
        ("abi", c_uint32),
        ("manifest", Span),
        ("self_size", c_size_t),
        ("create", HookFunction),
        ("destroy", HookFunction),
        ("exports", POINTER(Export)),
        ("export_count", c_size_t),
        ("save_state", HookFunction),
        ("load_state", HookFunction),
    ]
