/* Scales the gradients down when their joint norm is too large. They come unscaled, so fp16 needs no care here. */
#include <math.h>
#include <string.h>

#include <sslrun/hook.h>

#define GRAD_CLIP(X)                                                                            \
  X(OPTION, f64, max_norm, "1", "The largest 2-norm of all selected gradients together.")       \
  X(MIN, "0")                                                                                   \
  X(OPTION, mutable_tensors, gradients, "gradients.*", "The gradients to measure and to clip.") \
  X(OPTION, writes, metric, "grad_norm", "The metric for the norm before clipping.")            \
  X(RARE, "true") /* the first steps in fp16 may all overflow */                                \
  X(HOST, norm)                                                                                 \
  X(HOST, scale)                                                                                \
  X(DEVICES, "cuda") /* it reads only names, so it needs no copies */                           \
  X(ON, on_start)                                                                               \
  X(ON, on_backward)

SSLRUN_HOOK(GRAD_CLIP, "grad_clip", "1.0.0", "Clips the gradients by their norm, and records it.")

static int32_t on_start(Self* self, sslrun_call* call) {
  if (self->max_norm == 0) return call->fail(call, "max_norm is 0, which would erase every gradient; raise it");
  /* A pattern such as `*` would clip the weights as well. */
  sslrun_list selected;
  SSLRUN_TRY(sslrun_tensors(self->gradients, &selected));
  for (size_t i = 0; i < selected.count; ++i) {
    if (strncmp(selected.items[i].as.tensor->name, "gradients.", strlen("gradients.")) == 0) continue;
    return call->fail(call, "gradients selects other tensors too; write it as in gradients.trunk.*");
  }
  return SSLRUN_OK;
}

static int32_t on_backward(Self* self, sslrun_call* call) {
  (void)call;
  double norm = 0;
  SSLRUN_TRY(call_norm(self, self->gradients, &norm));
  /* Asked only now, since tensors that are lent to be changed must be measured anew, which costs a wait on a GPU. */
  if (norm == 0) {
    sslrun_list present;
    SSLRUN_TRY(sslrun_tensors(self->gradients, &present));
    if (present.count == 0) return SSLRUN_OK;
  }
  SSLRUN_TRY(sslrun_set(self->metric, norm));
  /* No factor mends a gradient that is not finite, and scaling would spread it to the others. */
  if (!isfinite(norm) || norm <= self->max_norm) return SSLRUN_OK;
  return call_scale(self, self->gradients, self->max_norm / norm);
}
