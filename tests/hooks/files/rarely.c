/* Has a line for a late step, one for a skipped update, and one that no run reaches. */
#include <sslrun/hook.h>

#define RARELY(X) X(MEMBER, int, seen) X(ON, on_step) X(ON, on_skip)
SSLRUN_HOOK(RARELY, "rarely", "1.0.0", "Has lines that seldom run.")

static int32_t on_step(Self* self, sslrun_call* call) {
  if (call->run->step % 1000 == 0) {
    self->seen += 1; /* late */
  }
  if (call->run->loss < -5) {
    self->seen += 2; /* never */
  }
  return SSLRUN_OK;
}

static int32_t on_skip(Self* self, sslrun_call* call) {
  (void)call;
  self->seen += 3; /* skipped */
  return SSLRUN_OK;
}
