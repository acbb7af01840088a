/* Hooks that differ in where they run. Each build defines one of the names below. */
#include <stdio.h>

#include <sslrun/hook.h>

#if defined(has_output)
#define PLACED(X) X(OUTPUT, "mine.txt") X(HOST, norm) X(ON, on_end)
#elif defined(declares_first)
#define PLACED(X) X(RANKS, "first") X(OPTION, mutable_tensors, weights, "parameters.*", "") X(ON, on_end)
#elif defined(provides_on_first)
#define PLACED(X) X(RANKS, "first") X(PROVIDES, answer, (), i64) X(ON, on_end)
#elif defined(saves_on_first)
#define PLACED(X) X(RANKS, "first") X(HOST, save) X(ON, on_end)
#elif defined(calls_first)
#define PLACED(X) X(REQUIRES, answer, (), i64) X(ON, on_end)
#else
#define PLACED(X) X(RANKS, "each") X(STATE, 1, int64_t) X(HOST, log) X(ON, on_step) X(ON, on_end)
#endif

SSLRUN_HOOK(PLACED, "placed", "1.0.0", "Runs on some ranks.")

#ifdef provides_on_first
static int32_t answer(Self* self, sslrun_call* call) {
  (void)self;
  return sslrun_reply_i64(call, 1);
}
#endif

#ifdef own_state
static int32_t on_step(Self* self, sslrun_call* call) {
  self->state += call->run->rank + 1;
  return SSLRUN_OK;
}
#endif

static int32_t on_end(Self* self, sslrun_call* call) {
  (void)call;
#ifdef own_state
  char line[64];
  snprintf(line, sizeof line, "counted %d", (int)self->state);
  return call_log(self, line);
#else
  (void)self;
  return SSLRUN_OK;
#endif
}
