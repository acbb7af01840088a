/* Saves the model when the loss jumps above its running mean. */
#include <math.h>

#include <sslrun/hook.h>

typedef struct State {
  double mean;
} State;

#define HOOK(X)                                                                   \
  X(OPTION, f64, ratio, "2", "How many times the running mean counts as a jump.") \
  X(MIN, "1")                                                                     \
  X(REQUIRES, checkpoint_model, (str), str)                                       \
  X(STATE, 1, State)                                                              \
  X(ON, on_backward)

SSLRUN_HOOK(HOOK, "@name@", "0.1.0", "Saves the model when the loss jumps.")

/* The weights are still those that made this loss. */
static int32_t on_backward(Self* self, sslrun_call* call) {
  const double loss = call->run->loss;
  const double mean = self->state.mean;
  if (!isfinite(loss)) return SSLRUN_OK;
  if (mean > 0 && loss > self->ratio * mean) SSLRUN_TRY(call_checkpoint_model(self, "jump", NULL));
  self->state.mean = mean > 0 ? mean + 0.1 * (loss - mean) : loss;
  return SSLRUN_OK;
}
