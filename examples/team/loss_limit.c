/* Stops a run that has diverged, so that it gives its machine back. */
#include <stdio.h>

#include <sslrun/hook.h>

#define LOSS_LIMIT(X)                                            \
  X(OPTION, f64, limit, "1000", "The highest loss that passes.") \
  X(HOST, stop)                                                  \
  X(ON, on_step)

SSLRUN_HOOK(LOSS_LIMIT, "loss_limit", "1.0.0", "Stops the run when the loss is past a limit.")

static int32_t on_step(Self* self, sslrun_call* call) {
  if (!(call->run->loss > self->limit)) return SSLRUN_OK;
  char reason[96];
  snprintf(reason, sizeof reason, "the loss is %g, past the limit of %g", call->run->loss, self->limit);
  return call_stop(self, reason);
}
