/* Counts its steps, and writes the count as a metric. The build defines VERSION and OLDEST, and perhaps a fault. */
#include <stdio.h>

#include <sslrun/hook.h>

#define STATE_OF(X, version, oldest) X(CUSTOM_STATE, version, oldest)
#ifdef external
#define PLACE(X) X(EXTERNAL, "skip")
#else
#define PLACE(X)
#endif

#define COUNTER(X)                         \
  X(OPTION, writes, metric, "counted", "") \
  X(OPTION, i64, every, "1", "")           \
  X(MIN, LEAST)                            \
  X(MEMBER, int64_t, count)                \
  X(MEMBER, int64_t, unsaved)              \
  STATE_OF(X, VERSION, OLDEST) PLACE(X) X(ON, on_step)

#ifdef divides_by_zero
#define LEAST "0"
#else
#define LEAST "1"
#endif

SSLRUN_HOOK(COUNTER, "counter", "1.0.0", "Counts steps.")

static int32_t on_step(Self* self, sslrun_call* call) {
  if (self->every == 0) __builtin_trap();
  self->count += call->run->step % self->every == 0;
#if defined(static_count)
  static int64_t everybodys = 0;
  self->count = ++everybodys;
#elif defined(unsaved_member)
  self->count = ++self->unsaved;
#elif defined(external)
  FILE* file = fopen("uploaded", "a");
  fprintf(file, "%d\n", (int)call->run->rehearsal);
  fclose(file);
#endif
  return sslrun_set(self->metric, (double)self->count);
}

static int32_t save_state(Self* self, sslrun_call* call) {
  return sslrun_reply_bytes(call, (sslrun_bytes){&self->count, sizeof self->count});
}

static int32_t load_state(Self* self, sslrun_call* call, int64_t version, sslrun_bytes saved) {
#ifdef rejects_state
  if (!call->run->rehearsal) return call->fail(call, "these bytes mean nothing to me");
#endif
  if (saved.count != sizeof self->count) return call->fail(call, "the state has another size");
#ifndef forgets_state
  memcpy(&self->count, saved.data, saved.count);
#endif
  if (version < VERSION) self->count += 1000; /* the migration, made visible */
  return SSLRUN_OK;
}
