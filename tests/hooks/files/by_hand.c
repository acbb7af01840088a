/* Hooks whose manifest and table are written by hand, as another SDK might, each with one fault. The build defines the
 * fault's name. All of them write a file as soon as they are loaded. */
#include <stdio.h>

#include <sslrun/hook.h>

/* clang-format off */
#if defined(misspelt_provider)
#define LINES "provides=checkpoint_modle(str) -> str\0"
#define EXPORT "checkpoint_modle"
#elif defined(other_signature)
#define LINES "provides=checkpoint_model(i64) -> str\0"
#define EXPORT "checkpoint_model"
#elif defined(second_provider)
#define LINES "provides=checkpoint_model(str) -> str\0"
#define EXPORT "checkpoint_model"
#elif defined(needs_nobody)
#define LINES "requires=upload(str) -> none\0"
#elif defined(optional_other_signature)
#define LINES "optional=checkpoint_model() -> none\0"
#elif defined(misspelt_service)
#define LINES "requires=host.stpo(str) -> none\0"
#elif defined(service_other_signature)
#define LINES "requires=host.stop() -> none\0"
#elif defined(ping)
#define LINES "provides=ping() -> none\0requires=pong() -> none\0"
#elif defined(pong)
#define LINES "provides=pong() -> none\0requires=ping() -> none\0"
#elif defined(impossible_order)
#define LINES "after=metrics\0before=checkpoint\0option=to\0.type=writes\0.default=mine\0"
#elif defined(misspelt_event)
#define LINES "on=on_epoch_ned\0"
#elif defined(newer_abi)
#define ABI "2"
#elif defined(needed_field)
#define LINES "!all_ranks=true\0"
#elif defined(other_libtorch)
#define LINES "!libtorch=1.13\0"
#elif defined(bad_default)
#define LINES "option=limit\0.type=f64\0.default=ten\0"
#elif defined(reserved_option)
#define LINES "option=wiring\0.type=str\0"
#elif defined(unknown_knob)
#define LINES "option=turn\0.type=knob\0.default=temprature\0"
#elif defined(writes_loss)
#define LINES "option=to\0.type=writes\0.default=loss\0"
#elif defined(changes_outputs)
#define LINES "option=edit\0.type=mutable_tensors\0.default=outputs.*\0"
#elif defined(loss_without_on_loss)
#define LINES "on=on_step\0requires=host.add_loss(tensor, f64, bytes) -> none\0"
#elif defined(selects_nothing)
#define LINES "on=on_step\0option=watch\0.type=tensors\0.default=parameters.trunk.layer9.*\0"
#elif defined(never_writes)
#define LINES "on=on_step\0option=to\0.type=writes\0.default=mine\0"
#elif defined(state_without_functions)
#define LINES "on=on_step\0state=1\0"
#elif defined(missing_export)
#define LINES "on=on_step\0on=on_end\0"
#elif defined(never_runs)
#define LINES ""
#elif defined(unknown_fields)
#define LINES "colour=green\0.shade=dark\0on=on_step\0.urgency=low\0"
#endif
/* clang-format on */

#ifndef LINES
#define LINES "on=on_step\0"
#endif
#ifndef EXPORT
#define EXPORT "on_step"
#endif
#ifndef ABI
#define ABI "1"
#endif
#define TEXT "abi=" ABI "\0name=" NAME "\0version=1.0\0" LINES

#ifndef no_manifest
SSLRUN_P_NOTE
#endif
static const struct {
  sslrun_note_header header;
  char text[SSLRUN_P_PADDED(sizeof(TEXT))];
} note = {SSLRUN_P_NOTE_HEADER(sizeof note.text), TEXT};

__attribute__((constructor)) static void announce(void) {
  FILE* file = fopen("loaded-" NAME, "w");
  if (file != NULL) fclose(file);
#ifdef crashes_when_loaded
  __builtin_trap();
#endif
}

static int32_t succeed(void* self, sslrun_call* call) { return (void)self, (void)call, SSLRUN_OK; }

int checkpoint_model_that_nobody_wrote(void);

static int32_t only_export(void* self, sslrun_call* call) {
#ifdef unresolved_symbol
  if (call->run->step == 100000) return checkpoint_model_that_nobody_wrote();
#endif
  return call->count == 0 ? succeed(self, call) : sslrun_reply_str(call, "elsewhere");
}

#ifdef stray_symbol
__attribute__((visibility("default"))) int shared_counter = 0;
#endif

#ifdef no_entry_point
#define sslrun_hook_entry under_another_name
#endif

const sslrun_hook* sslrun_hook_entry(void) {
  static sslrun_export exports[] = {{EXPORT, only_export}};
  static sslrun_hook hook = {sizeof hook, 1,   {note.text, sizeof note.text}, 0, succeed, succeed, exports, 1,
                             NULL,        NULL};
#if defined(null_table)
  return NULL;
#elif defined(short_table)
  hook.size = offsetof(sslrun_hook, create);
#elif defined(null_function)
  exports[0].function = NULL;
#elif defined(other_manifest)
  hook.manifest.count -= 8;
#endif
  return &hook;
}
