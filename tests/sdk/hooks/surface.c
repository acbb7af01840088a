/* Uses the whole surface of ABI 1, and nothing newer. surface.cpp and surface.rs declare and do exactly the same. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <sslrun/hook.h>

#define SURFACE(X)                                     \
  X(OPTION, bool, loud, "false", "Whether to log.")    \
  X(OPTION, i64, pause_at, "0", "When to interrupt.")  \
  X(OPTION, i64, stop_at, "0", "When to stop.")        \
  X(OPTION, f64, weight, "0.01", "Of the added term.") \
  X(MIN, "0")                                          \
  X(MAX, "1")                                          \
  X(OPTION, str, mode, "plain", "A choice.")           \
  X(CHOICES, "plain, fancy")                           \
  X(OPTION, path, file, "/none", "A path.")            \
  X(OPTION, secret, token, "", "A secret.")            \
  X(OPTION, i64_list, skip_at, "", "When to skip.")    \
  X(OPTION, f64_list, factors, "1", "Of the knob.")    \
  X(MIN, "0.1")                                        \
  X(MAX, "10")                                         \
  X(OPTION, reads, loss, "loss", "Summed.")            \
  X(OPTION, writes, total, "surface/total", "")        \
  X(OPTION, writes, distance, "surface/norm", "")      \
  X(RARE, "true")                                      \
  X(OPTION, knob, knob, "temperature", "")             \
  X(OPTION, tensors, features, "outputs.features", "") \
  X(OPTION, tensors, losses, "samples.loss", "")       \
  X(OPTION, tensors, indices, "samples.index", "")     \
  X(OPTION, tensors, weights, "parameters.*", "")      \
  X(OPTION, mutable_tensors, grads, "gradients.*", "") \
  X(OPTION, copies, average, "parameters.*", "")       \
  X(REQUIRES, checkpoint_model, (str), str)            \
  X(OPTIONAL, absent, (), none)                        \
  X(HOST, log)                                         \
  X(HOST, skip)                                        \
  X(HOST, stop)                                        \
  X(HOST, interrupt)                                   \
  X(HOST, sample_name)                                 \
  X(HOST, norm)                                        \
  X(HOST, scale)                                       \
  X(HOST, lerp)                                        \
  X(HOST, add_loss)                                    \
  X(PROVIDES, scaled_sum, (f64), f64)                  \
  X(AFTER, "lr_schedule")                              \
  X(ON, on_start)                                      \
  X(ON, on_batch)                                      \
  X(ON, on_loss)                                       \
  X(ON, on_backward)                                   \
  X(ON, on_update)                                     \
  X(ON, on_step)                                       \
  X(STATE, 1, double)

SSLRUN_HOOK(SURFACE, "surface", "1.0.0", "Uses the whole surface.")

static int32_t first_of(const sslrun_handle* selection, const sslrun_tensor** tensor) {
  sslrun_list list;
  SSLRUN_TRY(sslrun_tensors(selection, &list));
  if (list.count == 0) return SSLRUN_ERROR;
  *tensor = list.items[0].as.tensor;
  return SSLRUN_OK;
}

static int32_t scaled_sum(Self* self, sslrun_call* call, double by) { return sslrun_reply_f64(call, by * self->state); }

static int32_t on_start(Self* self, sslrun_call* call) {
  (void)call;
  char line[512];
  snprintf(line, sizeof line, "%s %s %zu %d", self->mode, self->file, strlen(self->token), self->absent != NULL);
  return self->loud ? call_log(self, line) : SSLRUN_OK;
}

static int32_t on_batch(Self* self, sslrun_call* call) {
  if (self->factors.count == 0) return SSLRUN_OK;
  return sslrun_set(self->knob, self->factors.items[(size_t)call->run->step % self->factors.count].as.f64);
}

static int32_t on_loss(Self* self, sslrun_call* call) {
  const sslrun_tensor *losses, *indices, *features;
  SSLRUN_TRY(first_of(self->losses, &losses));
  SSLRUN_TRY(first_of(self->indices, &indices));
  SSLRUN_TRY(first_of(self->features, &features));
  const float* loss = losses->dl.data;
  int64_t hardest = 0;
  for (int64_t i = 1; i < losses->count; ++i) hardest = loss[i] > loss[hardest] ? i : hardest;
  const char* name = "";
  SSLRUN_TRY(call_sample_name(self, ((const int64_t*)indices->dl.data)[hardest], &name));
  char line[512];
  snprintf(line, sizeof line, "hardest at %" PRId64 ": %s", call->run->step, name);
  if (self->loud) SSLRUN_TRY(call_log(self, line));

  const float* x = features->dl.data;
  const size_t size = sizeof(float) * (size_t)features->count;
  float* gradient = malloc(size);
  if (gradient == NULL) return call->fail(call, "out of memory");
  double squares = 0;
  for (int64_t i = 0; i < features->count; ++i) {
    squares += (double)x[i] * x[i];
    gradient[i] = (float)(2 * self->weight * x[i]);
  }
  const int32_t status = call_add_loss(self, features, self->weight * squares, (sslrun_bytes){gradient, size});
  free(gradient);
  return status;
}

static int32_t on_backward(Self* self, sslrun_call* call) {
  sslrun_list grads;
  SSLRUN_TRY(sslrun_tensors(self->grads, &grads));
  if (grads.count > 0) ((float*)grads.items[0].as.tensor->dl.data)[0] = 0;
  for (size_t i = 0; i < self->skip_at.count; ++i) {
    if (self->skip_at.items[i].as.i64 == call->run->step) SSLRUN_TRY(call_skip(self, "as asked"));
  }
  return call_scale(self, self->grads, 0.5);
}

static int32_t on_update(Self* self, sslrun_call* call) {
  (void)call;
  double norm = 0;
  SSLRUN_TRY(call_lerp(self, self->average, self->weights, 0.25));
  SSLRUN_TRY(call_norm(self, self->average, &norm));
  return sslrun_set(self->distance, norm);
}

static int32_t on_step(Self* self, sslrun_call* call) {
  double loss;
  int64_t step;
  SSLRUN_TRY(sslrun_read(self->loss, &loss, &step));
  if (step > 0) self->state += loss;
  SSLRUN_TRY(sslrun_set(self->total, self->state));
  if (call->run->step == self->pause_at) return call_interrupt(self, "as asked");
  if (call->run->step != self->stop_at) return SSLRUN_OK;
  SSLRUN_TRY(call_checkpoint_model(self, "surface", NULL));
  return call_stop(self, "as asked");
}
