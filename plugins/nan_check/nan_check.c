/* Fails the run at the first NaN or infinity, and saves what is needed to find its cause. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include <sslrun/hook.h>

#define NAN_CHECK(X)                                                                                   \
  X(OPTION, tensors, watch, "outputs.*, loss", "Checked at every step.")                               \
  X(OPTION, tensors, watch_each_epoch, "parameters.*, buffers.*", "Checked at the end of each epoch.") \
  X(OPTION, tensors, inputs, "inputs.*, samples.*", "Saved as inputs.safetensors.")                    \
  X(OPTION, tensors, outputs, "outputs.*, loss", "Saved as outputs.safetensors.")                      \
  X(REQUIRES, checkpoint_model, (str), str)                                                            \
  X(HOST, first_non_finite)                                                                            \
  X(HOST, save_tensors)                                                                                \
  X(HOST, fail)                                                                                        \
  X(MEMBER, bool, has_failed)                                                                          \
  X(ON, on_loss)                                                                                       \
  X(ON, on_backward)                                                                                   \
  X(ON, on_epoch_end)

SSLRUN_HOOK(NAN_CHECK, "nan_check", "1.0.0", "Fails the run at the first NaN or infinity, and saves diagnostics.")

enum { MAX_PATH = 4096 };

static int32_t save_as(Self* self, const sslrun_handle* tensors, const char* folder, const char* name) {
  char file[MAX_PATH + 32];
  snprintf(file, sizeof file, "%s/%s.safetensors", folder, name);
  return call_save_tensors(self, tensors, file);
}

static int32_t check(Self* self, const sslrun_run* run, const sslrun_handle* tensors) {
  if (self->has_failed || run->rewinding) return SSLRUN_OK;
  const char* bad = "";
  SSLRUN_TRY(call_first_non_finite(self, tensors, &bad));
  if (bad[0] == '\0') return SSLRUN_OK;

  /* The vote comes first, so that the reason is known even if the disk is full. */
  char reason[512];
  snprintf(reason, sizeof reason, "%s is not finite at step %" PRId64, bad, run->step);
  SSLRUN_TRY(call_fail(self, reason));
  self->has_failed = true;

  const char* folder = "";
  SSLRUN_TRY(call_checkpoint_model(self, "non-finite", &folder));
  SSLRUN_TRY(save_as(self, self->inputs, folder, "inputs"));
  return save_as(self, self->outputs, folder, "outputs");
}

/* With accumulation, only now are the inputs those of the micro-batch that went wrong. */
static int32_t on_loss(Self* self, sslrun_call* call) {
  return isfinite(call->run->loss) ? SSLRUN_OK : check(self, call->run, self->watch);
}

/* By now the outputs, the loss and the gradients all exist, and the weights are still those that made them. */
static int32_t on_backward(Self* self, sslrun_call* call) { return check(self, call->run, self->watch); }

/* BatchNorm's running statistics can go bad while the loss stays finite. */
static int32_t on_epoch_end(Self* self, sslrun_call* call) { return check(self, call->run, self->watch_each_epoch); }
