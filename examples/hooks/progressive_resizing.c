/* Trains on small images first, which is faster, and grows them at each epoch until they have their configured size. */
#include <sslrun/hook.h>

#define PROGRESSIVE_RESIZING(X)                                                            \
  X(OPTION, f64, start, "0.5", "The first epoch's side, as a share of the full one.")      \
  X(MIN, "0")                                                                              \
  X(MAX, "1")                                                                              \
  X(OPTION, f64, full_at, "0.75", "When the full size is reached, as a share of the run.") \
  X(MIN, "0") X(MAX, "1") X(OPTION, knob, size, "image_size", "The knob to turn.") X(ON, on_epoch_start)

SSLRUN_HOOK(PROGRESSIVE_RESIZING, "progressive_resizing", "1.0.0", "Grows the images as the run goes.")

static int32_t on_epoch_start(Self* self, sslrun_call* call) {
  const double done = call->run->epochs > 1 ? (double)(call->run->epoch - 1) / (double)(call->run->epochs - 1) : 1;
  const double grown = done < self->full_at ? done / self->full_at : 1;
  return sslrun_set(self->size, self->start + ((1 - self->start) * grown));
}
