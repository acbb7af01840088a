/* Uses what steers the data and the model, and the richer results. steering.rs declares and does exactly the same. */
#include <stdio.h>

#include <sslrun/hook.h>

#define STEERING(X)                                            \
  X(OPTION, modules, layers, "trunk.layer1, trunk.layer2", "") \
  X(OPTION, writes_each, depth, "depth", "")                   \
  X(EACH, "layers")                                            \
  X(OPTION, parameter, offset, "2", "")                        \
  X(OPTION, mutable_tensors, pixels, "pixels.view0", "")       \
  X(HOST, log)                                                 \
  X(HOST, add_loss)                                            \
  X(HOST, norms)                                               \
  X(HOST, knob_value)                                          \
  X(HOST, freeze_modules)                                      \
  X(HOST, eval_mode)                                           \
  X(HOST, embed)                                               \
  X(HOST, embed_samples)                                       \
  X(HOST, log_image)                                           \
  X(HOST, log_histogram)                                       \
  X(HOST, log_text)                                            \
  X(HOST, media)                                               \
  X(HOST, config)                                              \
  X(HOST, summary)                                             \
  X(HOST, add_result)                                          \
  X(HOST, results)                                             \
  X(HOST, http_request)                                        \
  X(HOST, http_response)                                       \
  X(ON, on_pixels)                                             \
  X(ON, on_loss)                                               \
  X(ON, on_step)

SSLRUN_HOOK(STEERING, "steering", "1.0.0", "Steers.")

static const float kValues[64] = {1, -1};

static int32_t on_pixels(Self* self, sslrun_call* call) {
  (void)call;
  sslrun_list views;
  SSLRUN_TRY(sslrun_tensors(self->pixels, &views));
  for (size_t i = 0; i < views.count; ++i) ((float*)views.items[i].as.tensor->dl.data)[0] = 1;
  return SSLRUN_OK;
}

static int32_t on_loss(Self* self, sslrun_call* call) {
  (void)call;
  sslrun_list own;
  SSLRUN_TRY(sslrun_tensors(self->offset, &own));
  return call_add_loss(self, own.items[0].as.tensor, 0, (sslrun_bytes){kValues, 2 * sizeof(float)});
}

static int32_t steer(Self* self) {
  sslrun_list layers, norms;
  const sslrun_tensor *drawn, *sampled;
  const sslrun_value index = {SSLRUN_I64, {.i64 = 1}};
  double lr = 0;
  SSLRUN_TRY(call_freeze_modules(self, self->layers, "*1", true));
  SSLRUN_TRY(call_eval_mode(self, self->layers, "*", true));
  SSLRUN_TRY(call_embed(self, "trunk", (sslrun_bytes){kValues, sizeof kValues}, 8, &drawn));
  SSLRUN_TRY(call_embed_samples(self, "trunk", "train", (sslrun_list){&index, 1}, &sampled));
  SSLRUN_TRY(call_norms(self, self->offset, &norms));
  SSLRUN_TRY(call_knob_value(self, "lr", &lr));
  SSLRUN_TRY(sslrun_modules(self->layers, &layers));
  const double first = ((const float*)drawn->dl.data)[0] + ((const float*)sampled->dl.data)[0];
  SSLRUN_TRY(sslrun_set_member(self->depth, layers.items[0].as.str, first));
  return sslrun_set_member(self->depth, layers.items[1].as.str, norms.items[0].as.list.items[1].as.f64 + lr);
}

static int32_t on_step(Self* self, sslrun_call* call) {
  SSLRUN_TRY(steer(self));
  sslrun_list media, config, results, answer = {NULL, 0};
  const char* summary = "";
  SSLRUN_TRY(call_log_image(self, "image", (sslrun_bytes){kValues, sizeof kValues}, 4, 16));
  SSLRUN_TRY(call_log_histogram(self, "histogram", (sslrun_bytes){kValues, sizeof kValues}));
  SSLRUN_TRY(call_log_text(self, "text", "words"));
  SSLRUN_TRY(call_media(self, &media));
  SSLRUN_TRY(call_config(self, &config));
  SSLRUN_TRY(call_summary(self, &summary));
  SSLRUN_TRY(call_add_result(self, "config.yaml"));
  SSLRUN_TRY(call_results(self, &results));
  if (call->run->rehearsal) {
    int64_t request = 0;
    SSLRUN_TRY(call_http_request(self, "GET", "http://localhost/", answer, (sslrun_bytes){"", 0}, &request));
    SSLRUN_TRY(call_http_response(self, request, 0, &answer));
    return answer.items[0].as.i64 == -1 ? SSLRUN_OK : call->fail(call, "the rehearsal sent a request");
  }
  char line[256];
  snprintf(line, sizeof line, "told of %zu %s %s %c %zu", media.count, media.items[2].as.list.items[0].as.str,
           config.items[0].as.list.items[0].as.str, summary[0], results.count);
  return call_log(self, line);
}
