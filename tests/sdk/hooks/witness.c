/* Records what the surface hook's provided method answers, and so shows which of the two ran first. */
#include <sslrun/hook.h>

#define WITNESS(X)                            \
  X(OPTION, writes, seen, "witness/seen", "") \
  X(REQUIRES, scaled_sum, (f64), f64)         \
  X(ON, on_step)

SSLRUN_HOOK(WITNESS, "witness", "1.0.0", "Asks another hook for its sum.")

static int32_t on_step(Self* self, sslrun_call* call) {
  (void)call;
  double sum = 0;
  SSLRUN_TRY(call_scaled_sum(self, -1, &sum));
  return sslrun_set(self->seen, sum);
}
