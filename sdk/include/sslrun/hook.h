/* The ssl-run hook ABI, and all that an author in C11 needs.
 *
 *   #include <sslrun/hook.h>
 *
 *   #define SPIKE(X)                                                   \
 *     X(OPTION, f64, limit, "10", "The loss that counts as a spike.")  \
 *     X(REQUIRES, checkpoint_model, (str), str)                        \
 *     X(ON, on_step)
 *   SSLRUN_HOOK(SPIKE, "spike", "1.0.0", "Saves the model when the loss spikes.")
 *
 *   static int32_t on_step(Self* self, sslrun_call* call) {
 *     const char* folder;
 *     return call->run->loss > self->limit ? call_checkpoint_model(self, "spike", &folder) : SSLRUN_OK;
 *   }
 *
 * Rules that hold throughout:
 *   - A hook links neither the host nor, without torch.hpp, LibTorch. It exports one symbol, sslrun_hook_entry.
 *   - All calls happen on the loop's thread, and events never nest.
 *   - With several ranks, each has its own instance. A service marked "all ranks" must be called by all of them at the
 *     same point; so must a method that calls one.
 *   - No exception, panic or allocation crosses. Text is NUL-terminated UTF-8, and never NULL.
 *   - A struct that starts with `size` grows only at its end. A signature never changes.
 */
#ifndef SSLRUN_HOOK_H
#define SSLRUN_HOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sslrun/dlpack.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host runs every hook whose ABI version is at most its own. */
#define SSLRUN_ABI_VERSION 1

/* What every function returns. Anything but SSLRUN_OK means that the function broke. */
enum { SSLRUN_OK = 0, SSLRUN_ERROR = 1 };

/* ---- Values ---- */

enum {
  SSLRUN_NONE = 0,
  SSLRUN_BOOL = 1,
  SSLRUN_I64 = 2,
  SSLRUN_F64 = 3,
  SSLRUN_STR = 4,
  SSLRUN_BYTES = 5,
  SSLRUN_LIST = 6, /* nested at most 8 deep */
  SSLRUN_HANDLE = 7,
  SSLRUN_TENSOR = 8,
  SSLRUN_MUTABLE_TENSOR = 9
};

typedef struct sslrun_value sslrun_value;
typedef struct sslrun_handle sslrun_handle;

typedef struct sslrun_bytes {
  const void* data;
  size_t count;
} sslrun_bytes;

typedef struct sslrun_list {
  const sslrun_value* items;
  size_t count;
} sslrun_list;

enum {
  SSLRUN_TENSOR_WRITABLE = 1, /* writes through `dl.data` change the run */
  SSLRUN_TENSOR_ROW_MAJOR = 2 /* memory order is index order; otherwise follow `dl.strides` */
};

/* Made by the host alone, and borrowed until the handler returns. The `count` elements fill one block that starts at
 * `dl.data`: in host memory, unless the hook declares DEVICES. They are float32 or int64 whatever the run's precision,
 * and `dl.strides` is always set. With several ranks, what has a row per image holds this rank's images. Under
 * sharding, a parameter and all that is shaped like it hold some rows of their first axis, perhaps none. */
typedef struct sslrun_tensor {
  uint32_t size;
  uint32_t flags;
  const char* name;
  int64_t count;
  DLTensor dl;
  void* stream;               /* on a GPU, the cudaStream_t on which to queue all work on it */
  const int64_t* whole_shape; /* `dl.ndim` extents of the tensor that this one is a shard of; else `dl.shape` */
  int64_t shard_offset;       /* elements of the whole that come before this shard */
  /* For a language whose objects outlive their scope; check `size` first. Until the token goes to `release`, which any
   * thread may call, the memory at `dl.data` stays allocated, though the run goes on using it. `retain` gives NULL for
   * memory that cannot be kept, such as that of samples.*. */
  void* (*retain)(const struct sslrun_tensor* tensor);
  void (*release)(void* token);
} sslrun_tensor;

struct sslrun_value {
  uint32_t type;
  union {
    bool boolean;
    int64_t i64;
    double f64;
    const char* str;
    sslrun_bytes bytes;
    sslrun_list list;
    const sslrun_handle* handle;
    const sslrun_tensor* tensor; /* SSLRUN_TENSOR and SSLRUN_MUTABLE_TENSOR */
  } as;
};

/* Something that was linked at start-up: a method, a metric, a knob or a selection of tensors. It lives as long as the
 * instance that it was given to. */
struct sslrun_handle {
  uint32_t size;
  /* Call it from a handler or a provided method. `result` may be NULL. What it points to belongs to the host and lasts
   * until the calling handler returns. After an error, `result` is a str that says why, and that text becomes the
   * caller's own if it fails without giving one. Arguments that do not fit the signature fail the calling handler,
   * whatever it returns. A call from another thread does nothing but return an error. */
  int32_t (*invoke)(const sslrun_handle* handle, const sslrun_value* args, size_t count, sslrun_value* result);
};

/* ---- Calls ---- */

/* Where the run stands. The struct and its text last until the handler returns. */
typedef struct sslrun_run {
  uint32_t size;
  bool rehearsal; /* a tiny run in a scratch folder, with forced faults */
  bool ending;    /* in on_safe_point: no step follows in this process */
  bool rewinding; /* a hook has called host.rewind in this step, so what is wrong with it will be undone */
  int32_t rank;
  int32_t ranks;
  int64_t attempt; /* 1, and one more with each resume */
  int64_t step;    /* the step under way or last done, from 1; 0 before the first */
  int64_t steps;
  int64_t updates; /* steps whose update was made; schedules count these */
  int64_t epoch;   /* from 1 */
  int64_t epochs;
  int64_t steps_per_epoch;
  int64_t batch_size;
  double loss;         /* of the micro-batch in on_loss; of `step`, with added terms, from on_backward; first NaN */
  double lr;           /* of `step` from on_update or on_skip on */
  double images_per_s; /* of `step` from on_step on */
  const char* id;      /* the same over all attempts */
  const char* out_dir; /* absolute; it exists from on_start on */
  const char* config;  /* the resolved config as YAML, without secrets */
  const char* detail;  /* the event's own text, or "" */
} sslrun_run;

/* One call into a hook. It and its arguments last until the function returns. */
typedef struct sslrun_call sslrun_call;
struct sslrun_call {
  uint32_t size;
  const sslrun_run* run;
  const char* instance; /* the called hook's name in this run */
  const char* caller;   /* the instance that made the call, or "host" */
  const sslrun_value* args;
  size_t count;
  /* Gives the result, which the host copies before it returns. A value of the wrong type fails the call. */
  int32_t (*reply)(sslrun_call* call, const sslrun_value* result);
  /* Gives the reason for a failure, which the host copies, and returns SSLRUN_ERROR. */
  int32_t (*fail)(sslrun_call* call, const char* message);
};

typedef int32_t (*sslrun_function)(void* self, sslrun_call* call);

/* The events, in the order of a run. A handler takes no arguments and gives no result. */
#define SSLRUN_EVENTS(X)                                                                       \
  X(on_start)       /* once per process, after state is restored; open files here */           \
  X(on_epoch_start) /* not repeated by a resume within the epoch */                            \
  X(on_pixels)      /* once per step, before normalising; pixels.* and samples.* exist */      \
  X(on_batch)       /* these three come once per micro-batch; inputs.*, samples.* exist */     \
  X(on_forward)     /* outputs.* and activations.* exist */                                    \
  X(on_loss)        /* loss and samples.loss exist; the place for host.add_loss */             \
  X(on_backward)    /* gradients.* exist, unless fp16 overflowed; the last chance to skip */   \
  X(on_update)      /* the optimizer stepped */                                                \
  X(on_skip)        /* it did not; detail: why */                                              \
  X(on_step)        /* after either; then the step's tensors are gone */                       \
  X(on_eval)        /* an evaluation has written its metrics; eval.* exist */                  \
  X(on_epoch_end)   /* after the epoch's last step and its evaluation */                       \
  X(on_safe_point)  /* after on_step, or after on_epoch_end; only here is a save resumable */  \
  X(on_checkpoint)  /* between steps: a checkpoint is now whole on disk; detail: its folder */ \
  X(on_error)       /* the run has failed; detail: why */                                      \
  X(on_end)         /* always; detail: finished, stopped, interrupted or failed */

/* ---- The table ---- */

typedef struct sslrun_export {
  const char* name;
  sslrun_function function;
} sslrun_export;

typedef struct sslrun_hook {
  uint32_t size;
  uint32_t abi;
  sslrun_bytes manifest; /* the text of the ELF note */
  size_t self_size;      /* the host gives each instance this much zeroed memory, aligned to 64 bytes */
  /* The arguments are one value per option and requirement, in the manifest's order; they last as long as the instance.
   * An optional requirement that nobody provides is a NULL handle. No handle may be invoked yet. */
  sslrun_function create;
  sslrun_function destroy;      /* only after a create that succeeded */
  const sslrun_export* exports; /* one per handler and provided method, in the manifest's order */
  size_t export_count;
  /* A table may end here if the manifest declares no state. */
  sslrun_function save_state; /* () -> bytes */
  sslrun_function load_state; /* (i64 version, bytes) -> none; after create, before on_start */
} sslrun_hook;

/* The one exported symbol. SSLRUN_HOOK defines it. */
__attribute__((visibility("default"))) const sslrun_hook* sslrun_hook_entry(void);

/* The manifest is an ELF note with this owner and type. */
#define SSLRUN_NOTE_OWNER "ssl-run"
#define SSLRUN_NOTE_TYPE 1

/* ---- Host services: SSLRUN_HOST_name is the arguments and result of host.name ---- */

/* With several ranks, all of them must call a service that is marked collective, at the same point. */

/* A line for the user, on stderr, under the hook's name. One that several ranks give alike is shown once. */
#define SSLRUN_HOST_log (str), none
#define SSLRUN_HOST_warn (str), none
/* Votes, each with its reason. `skip` leaves out the next update. `stop` ends the run at the next safe point, with
 * status 0. `interrupt` saves there and ends the process with status 75, as a signal does. `fail` leaves out the next
 * update and ends the run before the next safe point, with status 1: it is how a hook that works says that the run is
 * broken. One rank's vote binds all. */
#define SSLRUN_HOST_skip (str), none
#define SSLRUN_HOST_stop (str), none
#define SSLRUN_HOST_interrupt (str), none
#define SSLRUN_HOST_fail (str), none
/* `remember` copies the parameters, buffers, optimizer state and all hooks' copies, and says whether it did: it does
 * not if any is not finite. The run starts with its first state remembered, and checkpoints keep what is remembered.
 * `rewind` is a vote: the next update is left out, and those tensors go back to what was remembered, before on_skip.
 * The step, the data and the hooks' own state go on, so the batches in between are passed over. */
#define SSLRUN_HOST_remember (), bool  /* collective */
#define SSLRUN_HOST_rewind (str), none /* collective */
/* From the next step's forward pass on, the parameters of a mutable selection get no gradient and no update, until this
 * is called with false. Checkpoints keep it. Fails if the selection holds anything but parameters. */
#define SSLRUN_HOST_freeze (handle, bool), none /* collective */
/* Takes a label and gives a folder. In on_safe_point it asks for a resumable checkpoint, which is written there once
 * all handlers have returned, unless the state is not finite. Anywhere else it writes a snapshot of the model under
 * diagnostics/, whole when the call returns. Fails if that cannot be written. A snapshot is its rank's own. */
#define SSLRUN_HOST_save (str), str
/* From now on only this many of the newest checkpoints are kept, and those that are held. 0 keeps all. */
#define SSLRUN_HOST_keep_checkpoints (i64), none
/* For on_start: says that the hook will ask for at least this many more checkpoints. The run is then refused if its
 * disk has no room for those that are kept. */
#define SSLRUN_HOST_expect_checkpoints (i64), none
/* Points checkpoints/LABEL at the newest checkpoint, which is then kept until the label moves. Does nothing if there is
 * none. After host.save in the same on_safe_point, that checkpoint is the newest. Fails for a label that is `last`,
 * starts with `step-`, or has more than letters, digits, `_` and `-`. */
#define SSLRUN_HOST_hold_checkpoint (str), none
/* Writes a selection as safetensors. A relative path starts at the output folder. Fails if it cannot be written.
 * It holds what this rank holds, and outside a snapshot a rank N above 0 puts -rankN before the extension. */
#define SSLRUN_HOST_save_tensors (handle, str), none
/* Every metric written since this step began, as lists of a str and an f64. */
#define SSLRUN_HOST_metrics (), list
/* The loaded hooks in their order, as lists of four str: instance, name, version and digest. */
#define SSLRUN_HOST_hooks (), list
/* Seconds spent so far in this process, as lists of a str and an f64. The names are data, forward, loss, backward,
 * update, eval and save, and hook/INSTANCE for each hook. No time is counted twice. */
#define SSLRUN_HOST_timings (), list
/* The name of the training image with this value of samples.index. Fails for an index that is out of range. */
#define SSLRUN_HOST_sample_name (i64), str
/* Maths over those tensors of a selection that exist at this event. `first_non_finite` gives a name, or "". `norm` is
 * the 2-norm of all of them together. `lerp` moves the first selection towards the second by a weight, pairing them in
 * order; a weight of 1 copies exactly. `scale` and `norm` pass over int64 tensors, and `lerp` copies them. `scale` and
 * `lerp` fail on a selection that is not mutable, and `lerp` on shapes that differ. The answers are those
 * for the whole model and all ranks' images. */
#define SSLRUN_HOST_all_finite (handle), bool        /* collective */
#define SSLRUN_HOST_first_non_finite (handle), str   /* collective */
#define SSLRUN_HOST_norm (handle), f64               /* collective */
#define SSLRUN_HOST_scale (handle, f64), none        /* collective */
#define SSLRUN_HOST_lerp (handle, handle, f64), none /* collective */
/* The tensors of a selection that exist, to be read: in host memory, and whole, as a single rank would hold them. */
#define SSLRUN_HOST_gather (handle), list /* collective */
/* Adds a term to the loss: an output, activation or parameter, the term's value, and its gradient with respect to that
 * tensor, as `count` float32 in the tensor's memory order. Fails outside on_loss, and for another tensor or size.
 * The ranks' terms are averaged, by their images, but those for shards of a parameter are added. */
#define SSLRUN_HOST_add_loss (tensor, f64, bytes), none /* collective */
/* The 2-norm of each tensor of a selection that exists, as lists of a str and an f64. */
#define SSLRUN_HOST_norms (handle), list /* collective */
/* A knob's present value, with all factors. Fails for a name that is no knob of this run. */
#define SSLRUN_HOST_knob_value (str), f64
/* These take an option of type `modules`, and a pattern such as "*" for some of its modules. From the next step's
 * forward pass on, those and all within them are frozen, or run as in evaluation: BatchNorm uses its running statistics
 * and leaves them alone, and nothing is dropped. That holds until a call with false, and checkpoints keep it. A
 * teacher's module is in eval mode while its namesake is. Both fail if the pattern matches none of the option's
 * modules. */
#define SSLRUN_HOST_freeze_modules (handle, str, bool), none /* collective */
#define SSLRUN_HOST_eval_mode (handle, str, bool), none      /* collective */
/* Features from the "trunk" or the "teacher", as [images, features] in host memory, in eval mode and without a
 * gradient. `embed` takes normalised images and their side: float32 as [images, side, side, channels], which is the
 * memory order of inputs.*. `embed_samples` takes "train" or "test" and a list of indices, as many on each rank, and
 * sees those images as an evaluation does. Both fail without an image, and for a teacher that the method does not have.
 */
#define SSLRUN_HOST_embed (str, bytes, i64), tensor        /* collective */
#define SSLRUN_HOST_embed_samples (str, str, list), tensor /* collective */
/* A vote, with its reason: the kNN evaluation runs after the next on_step has ended, and on_eval follows. A run without
 * that evaluation is refused. */
#define SSLRUN_HOST_evaluate (str), none
/* For the loggers, under a name of letters, digits, `_`, `/`, `.` and `-`. An image is float32 from 0 to 1, as [height,
 * width, channels] with 1 or 3 channels; its height and width follow, and each is at most 4096. A histogram is made of
 * float32 values, of which those that are not finite are left out. A text has at most 1 MiB. Only rank 0's are logged.
 */
#define SSLRUN_HOST_log_image (str, bytes, i64, i64), none
#define SSLRUN_HOST_log_histogram (str, bytes), none
#define SSLRUN_HOST_log_text (str, str), none
/* What those three were given since this hook last asked, up to the newest 256 MiB. Each is a list of its kind, name,
 * step, bytes, and a list of f64: "image"      a PNG; its height, width and channels "histogram"  nothing; the least,
 * the most, the sum, the sum of squares, and the counts of equal bins between the first two "text"       the text;
 * nothing */
#define SSLRUN_HOST_media (), list
/* The resolved config without secrets, as lists of two str: a dotted key, and its value. */
#define SSLRUN_HOST_config (), list
/* What summary.json would hold now. Its status is "running" until on_error or on_end. */
#define SSLRUN_HOST_summary (), str
/* `add_result` names a file or folder as a result of the run. A relative path starts at the output folder. `results`
 * gives the absolute paths of those that exist, from all attempts. */
#define SSLRUN_HOST_add_result (str), none
#define SSLRUN_HOST_results (), list
/* `http_request` takes a method, an http or https URL, a list of "Name: value" headers and a body, and returns a number
 * at once. Another thread sends the requests in their order, each once, and gives each 30 s. It fails only for
 * arguments that are malformed. `http_response` waits up to so many seconds for that number's answer, and gives a list
 * of an i64 and bytes: the status and the body; or 0 while it is under way; or -1 and the reason why there is no
 * answer. In the rehearsal nothing is sent, and every answer is -1. */
#define SSLRUN_HOST_http_request (str, str, list, bytes), i64
#define SSLRUN_HOST_http_response (i64, f64), list
/* `upload` takes s3://BUCKET/PATH, how many checkpoints to keep there (0 for all), and a list of str, and returns at
 * once. Another thread then copies the run: its checkpoints, its results, the files that the host and the hooks declare
 * as outputs, and the files and folders of the list, which start at the output folder. It fails only for arguments that
 * are malformed, and the host warns of a copy that fails. If the hook has an option `to`, start-up checks that address,
 * and resumes the run from it. `wait_for_uploads` waits up to so many seconds, and says whether all that was asked for
 * is in its bucket. Nothing is sent in the rehearsal, or from a rank above 0. */
#define SSLRUN_HOST_upload (str, i64, list), none
#define SSLRUN_HOST_wait_for_uploads (f64), bool

/* clang-format off */
#define SSLRUN_SERVICES(X)                                                                             \
  X(log) X(warn) X(skip) X(stop) X(interrupt) X(fail) X(remember) X(rewind) X(freeze) X(save)          \
  X(keep_checkpoints) X(hold_checkpoint) X(save_tensors) X(metrics) X(hooks) X(timings) X(sample_name) \
  X(all_finite) X(first_non_finite) X(norm) X(scale) X(lerp) X(gather) X(add_loss)                     \
  X(expect_checkpoints) X(norms) X(knob_value) X(freeze_modules) X(eval_mode) X(embed)                 \
  X(embed_samples) X(evaluate) X(log_image) X(log_histogram) X(log_text) X(media) X(config) X(summary) \
  X(add_result) X(results) X(http_request) X(http_response) X(upload) X(wait_for_uploads)
/* clang-format on */

/* ---- Metrics, knobs and selections: options whose values arrive as handles ---- */

/* NOLINTBEGIN(modernize-use-nullptr): this is C. */

/* An option of type `reads` is () -> list. It gives the metric's newest value, the step that wrote it (0 if none), and
 * its name. One whose default is "" may be left empty, and then never has a value. */
static inline int32_t sslrun_read(const sslrun_handle* metric, double* value, int64_t* step) {
  sslrun_value pair;
  if (metric->invoke(metric, NULL, 0, &pair) != SSLRUN_OK) return SSLRUN_ERROR;
  *value = pair.as.list.items[0].as.f64;
  *step = pair.as.list.items[1].as.i64;
  return SSLRUN_OK;
}

/* Options of type `writes` and `knob` are (f64) -> none. The first records the metric. The second sets this hook's
 * factor: a knob is its configured value times the factors of all hooks. A factor must be finite and not negative. */
static inline int32_t sslrun_set(const sslrun_handle* metric_or_knob, double value) {
  sslrun_value argument;
  argument.type = SSLRUN_F64;
  argument.as.f64 = value;
  return metric_or_knob->invoke(metric_or_knob, &argument, 1, NULL);
}

/* An option of type `writes_each` is (str, f64) -> none: a family of metrics, named VALUE/MEMBER. It has a member for
 * each module, tensor or item of the option that its EACH names. A tensor's member is its name without the first word,
 * and either name will do here. Fails for any other. */
static inline int32_t sslrun_set_member(const sslrun_handle* family, const char* member, double value) {
  sslrun_value arguments[2];
  arguments[0].type = SSLRUN_STR;
  arguments[0].as.str = member;
  arguments[1].type = SSLRUN_F64;
  arguments[1].as.f64 = value;
  return family->invoke(family, arguments, 2, NULL);
}

/* An option of type `modules` is () -> list. It gives the names of the selected modules, in the model's order. */
static inline int32_t sslrun_modules(const sslrun_handle* selection, sslrun_list* names) {
  sslrun_value list;
  if (selection->invoke(selection, NULL, 0, &list) != SSLRUN_OK) return SSLRUN_ERROR;
  *names = list.as.list;
  return SSLRUN_OK;
}

/* Options of type `tensors`, `mutable_tensors`, `copies` and `parameter` are () -> list. They give the selected tensors
 * that exist at this event, perhaps none. `copies` are the hook's own copies of parameters or buffers, kept in
 * checkpoints. A `parameter` is one tensor of the hook's own, which the host optimises with the model. The option's
 * value is its shape, in numbers and the words `features` and `classes`. Its gradient is what host.add_loss is given.
 */
static inline int32_t sslrun_tensors(const sslrun_handle* selection, sslrun_list* tensors) {
  sslrun_value list;
  if (selection->invoke(selection, NULL, 0, &list) != SSLRUN_OK) return SSLRUN_ERROR;
  *tensors = list.as.list;
  return SSLRUN_OK;
}

/* NOLINTEND(modernize-use-nullptr) */

/* Returns from the calling function if `status` is an error. */
#define SSLRUN_TRY(status)                          \
  do {                                              \
    if ((status) != SSLRUN_OK) return SSLRUN_ERROR; \
  } while (0)

#ifdef __cplusplus
}
#else

/* ---- The declaration ----
 *
 * SSLRUN_HOOK(LIST, name, version, about) makes the manifest, the table, and the type `Self` that each function gets.
 * LIST is a macro that applies X to entries of these kinds. All of it is checked when the hook is compiled or linked.
 *
 *   X(ON, event)                        you write: static int32_t event(Self*, sslrun_call*)
 *   X(PROVIDES, name, (types), result)  you write: static int32_t name(Self*, sslrun_call*, arguments...), and end it
 *                                       with `return sslrun_reply_RESULT(call, value)` unless the result is `none`
 *   X(REQUIRES, name, (types), result)  you get: int32_t call_name(Self*, arguments..., RESULT* unless it is `none`)
 *   X(OPTIONAL, name, (types), result)  the same; self->name is NULL if nobody provides it, and calling it then fails
 *   X(HOST, name)                       the same as REQUIRES, for the service host.name
 *   X(OPTION, type, name, "default", "help")    you get: self->name
 *     X(MIN, "0") X(MAX, "1") X(CHOICES, "a, b") X(REQUIRED, "true")    say more of the option before them
 *     X(RARE, "true")                   after a `writes` option: a short run may never write it
 *     X(EACH, "option")                 after a `writes_each` option: the option that gives its members
 *   X(MEMBER, Type, name)               you get: self->name, zeroed, and not saved
 *   X(STATE, version, Type)             you get: self->state, zeroed, and saved as bytes; it may hold no pointer
 *   X(CUSTOM_STATE, version, oldest)    you write: static int32_t save_state(Self*, sslrun_call*), which replies bytes,
 *                                       and load_state(Self*, sslrun_call*, int64_t version, sslrun_bytes)
 *   X(BEFORE, "hook") X(AFTER, "hook")  the order within an event, where that hook is loaded
 *   X(OUTPUT, "name")                   a file or folder that it makes in the output folder; a run is refused rather
 *                                       than write over a user's, or another hook's
 *   X(EXTERNAL, "skip")                 it acts outside the output folder, so it is not rehearsed; or, with "rehearse",
 *                                       it is, and holds back by itself when call->run->rehearsal is set
 *   X(RANKS, "all")                     it runs on all ranks, with one state; "each" saves a state for each, and with
 *                                       "first" it runs on rank 0 alone. The default is first for a hook with OUTPUT or
 *                                       EXTERNAL, and otherwise all
 *   X(DEVICES, "cuda")                  it takes tensors in a GPU's memory; other hooks get copies in host memory
 *   X(FIELD, "key=value")               any other line of the manifest
 *
 * A method has at most four arguments. Their types, and those of results, are:
 *   bool   i64: int64_t   f64: double   str: const char*   bytes: sslrun_bytes   list: sslrun_list
 *   handle: const sslrun_handle*   tensor, mutable_tensor: const sslrun_tensor*
 * The types of options are:
 *   bool   i64   f64   str, path, secret: const char*   i64_list, f64_list, str_list, path_list: sslrun_list
 *   reads, writes, writes_each, knob, tensors, mutable_tensors, copies, parameter, modules: const sslrun_handle*
 * A default is text, as a user would write it. Commas part the items of a list or a selection.
 */
#include <sslrun/detail/declare.h>

#endif
#endif
