/* The ABI in numbers, on a 64-bit machine. No FIELD or constant may ever change. A SIZE may grow, when fields are added
 * at the end of a struct that starts with `size`. */
#include <assert.h>

#include <sslrun/detail/note.h>
#include <sslrun/hook.h>

#define SIZE(Type, size) static_assert(sizeof(Type) == (size), "the size of " #Type " has changed")
#define FIELD(Type, field, offset, size) \
  static_assert(offsetof(Type, field) == (offset) && sizeof(((Type*)0)->field) == (size), #field " has moved")
#define CONSTANT(name, value) static_assert((name) == (value), #name " has changed")

SIZE(sslrun_bytes, 16);
FIELD(sslrun_bytes, data, 0, 8);
FIELD(sslrun_bytes, count, 8, 8);

SIZE(sslrun_list, 16);
FIELD(sslrun_list, items, 0, 8);
FIELD(sslrun_list, count, 8, 8);

SIZE(sslrun_value, 24);
FIELD(sslrun_value, type, 0, 4);
FIELD(sslrun_value, as.boolean, 8, 1);
FIELD(sslrun_value, as.i64, 8, 8);
FIELD(sslrun_value, as.f64, 8, 8);
FIELD(sslrun_value, as.str, 8, 8);
FIELD(sslrun_value, as.bytes, 8, 16);
FIELD(sslrun_value, as.list, 8, 16);
FIELD(sslrun_value, as.handle, 8, 8);
FIELD(sslrun_value, as.tensor, 8, 8);

SIZE(sslrun_handle, 16);
FIELD(sslrun_handle, size, 0, 4);
FIELD(sslrun_handle, invoke, 8, 8);

SIZE(DLTensor, 48);
FIELD(DLTensor, data, 0, 8);
FIELD(DLTensor, device.device_type, 8, 4);
FIELD(DLTensor, device.device_id, 12, 4);
FIELD(DLTensor, ndim, 16, 4);
FIELD(DLTensor, dtype.code, 20, 1);
FIELD(DLTensor, dtype.bits, 21, 1);
FIELD(DLTensor, dtype.lanes, 22, 2);
FIELD(DLTensor, shape, 24, 8);
FIELD(DLTensor, strides, 32, 8);
FIELD(DLTensor, byte_offset, 40, 8);

SIZE(sslrun_tensor, 112);
FIELD(sslrun_tensor, size, 0, 4);
FIELD(sslrun_tensor, flags, 4, 4);
FIELD(sslrun_tensor, name, 8, 8);
FIELD(sslrun_tensor, count, 16, 8);
FIELD(sslrun_tensor, dl, 24, 48);
FIELD(sslrun_tensor, stream, 72, 8);
FIELD(sslrun_tensor, whole_shape, 80, 8);
FIELD(sslrun_tensor, shard_offset, 88, 8);
FIELD(sslrun_tensor, retain, 96, 8);
FIELD(sslrun_tensor, release, 104, 8);

SIZE(sslrun_run, 136);
FIELD(sslrun_run, size, 0, 4);
FIELD(sslrun_run, rehearsal, 4, 1);
FIELD(sslrun_run, ending, 5, 1);
FIELD(sslrun_run, rewinding, 6, 1);
FIELD(sslrun_run, rank, 8, 4);
FIELD(sslrun_run, ranks, 12, 4);
FIELD(sslrun_run, attempt, 16, 8);
FIELD(sslrun_run, step, 24, 8);
FIELD(sslrun_run, steps, 32, 8);
FIELD(sslrun_run, updates, 40, 8);
FIELD(sslrun_run, epoch, 48, 8);
FIELD(sslrun_run, epochs, 56, 8);
FIELD(sslrun_run, steps_per_epoch, 64, 8);
FIELD(sslrun_run, batch_size, 72, 8);
FIELD(sslrun_run, loss, 80, 8);
FIELD(sslrun_run, lr, 88, 8);
FIELD(sslrun_run, images_per_s, 96, 8);
FIELD(sslrun_run, id, 104, 8);
FIELD(sslrun_run, out_dir, 112, 8);
FIELD(sslrun_run, config, 120, 8);
FIELD(sslrun_run, detail, 128, 8);

SIZE(sslrun_call, 64);
FIELD(sslrun_call, size, 0, 4);
FIELD(sslrun_call, run, 8, 8);
FIELD(sslrun_call, instance, 16, 8);
FIELD(sslrun_call, caller, 24, 8);
FIELD(sslrun_call, args, 32, 8);
FIELD(sslrun_call, count, 40, 8);
FIELD(sslrun_call, reply, 48, 8);
FIELD(sslrun_call, fail, 56, 8);

SIZE(sslrun_export, 16);
FIELD(sslrun_export, name, 0, 8);
FIELD(sslrun_export, function, 8, 8);

SIZE(sslrun_hook, 80);
FIELD(sslrun_hook, size, 0, 4);
FIELD(sslrun_hook, abi, 4, 4);
FIELD(sslrun_hook, manifest, 8, 16);
FIELD(sslrun_hook, self_size, 24, 8);
FIELD(sslrun_hook, create, 32, 8);
FIELD(sslrun_hook, destroy, 40, 8);
FIELD(sslrun_hook, exports, 48, 8);
FIELD(sslrun_hook, export_count, 56, 8);
FIELD(sslrun_hook, save_state, 64, 8);
FIELD(sslrun_hook, load_state, 72, 8);

SIZE(sslrun_note_header, 20);
FIELD(sslrun_note_header, owner_size, 0, 4);
FIELD(sslrun_note_header, text_size, 4, 4);
FIELD(sslrun_note_header, type, 8, 4);
FIELD(sslrun_note_header, owner, 12, 8);

CONSTANT(SSLRUN_OK, 0);
CONSTANT(SSLRUN_ERROR, 1);
CONSTANT(SSLRUN_NONE, 0);
CONSTANT(SSLRUN_BOOL, 1);
CONSTANT(SSLRUN_I64, 2);
CONSTANT(SSLRUN_F64, 3);
CONSTANT(SSLRUN_STR, 4);
CONSTANT(SSLRUN_BYTES, 5);
CONSTANT(SSLRUN_LIST, 6);
CONSTANT(SSLRUN_HANDLE, 7);
CONSTANT(SSLRUN_TENSOR, 8);
CONSTANT(SSLRUN_MUTABLE_TENSOR, 9);
CONSTANT(SSLRUN_TENSOR_WRITABLE, 1);
CONSTANT(SSLRUN_TENSOR_ROW_MAJOR, 2);
CONSTANT(SSLRUN_NOTE_TYPE, 1);
