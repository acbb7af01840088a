/* Breaks in one way, at one event, and only in one kind of situation. */

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <sslrun/hook.h>

/* clang-format off */
#define MISBEHAVE(X)                                                                                        \
  X(OPTION, str, at, "", "The event.")                                                                      \
  X(OPTION, str, how, "error", "")                                                                          \
  X(OPTION, str, when, "always", "Or: nan, resumed, real, no step yet, round, epoch 90, gap, or the detail.") \
  X(OPTION, i64, from_step, "0", "")                                                                        \
  X(OPTION, knob, knob, "lr", "")                                                                           \
  X(OPTION, tensors, weights, "parameters.*", "")                                                           \
  X(HOST, scale) X(HOST, log) X(PROVIDES, risky, (), i64) X(MEMBER, int*, nowhere)                          \
  X(HOST, fail) X(HOST, norm) X(MEMBER, bool, has_stepped) X(MEMBER, int64_t, last_step)                    \
  X(ON, on_start) X(ON, on_epoch_start) X(ON, on_batch) X(ON, on_forward) X(ON, on_loss) X(ON, on_backward) \
  X(ON, on_update) X(ON, on_skip) X(ON, on_step) X(ON, on_eval) X(ON, on_epoch_end) X(ON, on_safe_point)    \
  X(ON, on_checkpoint) X(ON, on_error) X(ON, on_end)
/* clang-format on */

SSLRUN_HOOK(MISBEHAVE, "misbehave", "1.0.0", "Breaks on request.")

static bool is(const char* text, const char* word) { return strcmp(text, word) == 0; }

static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

static void* log_elsewhere(void* self) { return call_log(self, "from another thread") == SSLRUN_OK ? NULL : self; }

static int32_t break_now(Self* self, sslrun_call* call) {
  const char* how = self->how;
  if (is(how, "crash")) *self->nowhere = 1;
  if (is(how, "recurse")) return recurse(0);
  if (is(how, "exit")) exit(0);
  if (is(how, "abort")) fputs("my last words\n", stderr), abort();
  while (is(how, "hang")) pause();
  if (is(how, "vote")) return call_fail(self, "my table is missing");
  if (is(how, "look")) return call_norm(self, self->weights, NULL);
  if (is(how, "silent")) return 7;
  if (is(how, "bad_factor")) return sslrun_set(self->knob, NAN);
  if (is(how, "read_only")) return call_scale(self, self->weights, 2);
  if (is(how, "bad_arguments")) return sslrun_set(self->log, 1), SSLRUN_OK;
  if (is(how, "bad_result")) return sslrun_reply_str(call, "text"), SSLRUN_OK;
  if (is(how, "thread")) {
    pthread_t thread;
    void* refused = NULL;
    pthread_create(&thread, NULL, log_elsewhere, self);
    pthread_join(thread, &refused);
    return refused != NULL ? call->fail(call, "the host refused the other thread") : SSLRUN_OK;
  }
  return call->fail(call, "broken on purpose");
}

static int32_t handle(Self* self, sslrun_call* call, const char* event) {
  const sslrun_run* run = call->run;
  const char* when = self->when;
  self->has_stepped |= is(event, "on_step");
  const bool follows_gap = self->last_step > 0 && run->step > self->last_step + 1;
  self->last_step = run->step;
  const bool is_due = is(when, "always") || (is(when, "no step yet") && !self->has_stepped) || is(when, run->detail) ||
                      (is(when, "nan") && run->step > 1 && isnan(run->loss)) ||
                      (is(when, "resumed") && run->attempt > 1) || (is(when, "real") && !run->rehearsal) ||
                      (is(when, "round") && run->step % 1000 == 0) || (is(when, "epoch 90") && run->epoch >= 90) ||
                      (is(when, "gap") && follows_gap);
  return is(self->at, event) && is_due && run->step >= self->from_step ? break_now(self, call) : SSLRUN_OK;
}

#define HANDLER(event) \
  __attribute__((unused)) static int32_t event(Self* self, sslrun_call* call) { return handle(self, call, #event); }
SSLRUN_EVENTS(HANDLER)

static int32_t risky(Self* self, sslrun_call* call) {
  return is(self->at, "risky") ? break_now(self, call) : sslrun_reply_i64(call, 42);
}
