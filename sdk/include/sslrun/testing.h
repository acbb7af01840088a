/* A stand-in host, to unit-test a hook without a model or data. Compile the hook's source into the test, and link
 * sslrun_testing. Options, metrics, knobs, selections and bulk maths go through the trainer's own code. Every other
 * requirement is written to a transcript, and gives a set answer.
 *
 *   sslrun_test* test = sslrun_test_new(sslrun_hook_entry());
 *   sslrun_test_option(test, "limit", "5");
 *   sslrun_test_run(test)->loss = 9;
 *   assert(sslrun_test_fire(test, "on_step") == SSLRUN_OK);
 *   assert(strcmp(sslrun_test_calls(test), "checkpoint_model(\"spike\")\n") == 0);
 *   sslrun_test_free(test);
 *
 * The hook is created by the first fire, call or restart; give options and tensors before that. A function that returns
 * int32_t gives SSLRUN_OK, or an error that sslrun_test_error explains. What a function points to lasts until the next
 * call on the same test. Use a test on the thread that made it. */
#ifndef SSLRUN_TESTING_H
#define SSLRUN_TESTING_H

#include <sslrun/hook.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct sslrun_test sslrun_test;

/* Never NULL. If the manifest or the table is wrong, every later call fails and says why. */
sslrun_test* sslrun_test_new(const sslrun_hook* hook);
void sslrun_test_free(sslrun_test* test);
const char* sslrun_test_error(const sslrun_test* test);

/* ---- Arrange ---- */

/* Sets an option from text, written as its default is. */
int32_t sslrun_test_option(sslrun_test* test, const char* name, const char* text);
/* Adds a row-major tensor, or gives it a new shape and values. The values are copied. The modules are those that
 * the names of parameters, buffers and activations spell. A hook's own parameter, parameters.hooks.HOOK.OPTION, is
 * zeros for 4 features and 2 classes unless it is given here. */
int32_t sslrun_test_set_floats(sslrun_test* test, const char* name, const float* values, const int64_t* shape,
                               size_t rank);
int32_t sslrun_test_set_ints(sslrun_test* test, const char* name, const int64_t* values, const int64_t* shape,
                             size_t rank);
/* Writes a metric at the run's present step. */
int32_t sslrun_test_set_metric(sslrun_test* test, const char* name, double value);
/* Sets what a required method, such as "checkpoint_model" or "host.save", answers; without it, that is zero or empty.
 * What `answer` points to must last as long as the test. An optional method is linked only if it is given an answer
 * before the hook is created. */
int32_t sslrun_test_answer(sslrun_test* test, const char* method, const sslrun_value* answer);
/* What the hook sees as call->run: step 1 of 100, in epoch 1 of 10. Change it freely; it lasts as long as the test. */
sslrun_run* sslrun_test_run(sslrun_test* test);

/* ---- Act ---- */

/* Fires one event, such as "on_step". */
int32_t sslrun_test_fire(sslrun_test* test, const char* event);
/* Calls a method that the hook provides. `result` may be NULL. */
int32_t sslrun_test_call(sslrun_test* test, const char* method, const sslrun_value* args, size_t count,
                         sslrun_value* result);
/* As a resume does: saves the state, destroys the hook, creates it again and restores the state. */
int32_t sslrun_test_restart(sslrun_test* test);

/* ---- Assert ---- */

/* The calls made since this was last asked, one per line, as in: host.stop("no progress") */
const char* sslrun_test_calls(sslrun_test* test);
/* A metric's newest value; NaN if it was never written. */
double sslrun_test_metric(sslrun_test* test, const char* name);
/* The hook's factor on a knob; NaN if it turns no such knob. */
double sslrun_test_factor(sslrun_test* test, const char* knob);
/* A float tensor's values, and their number in `count`; NULL if there is none. After host.add_loss, "added.loss" is the
 * sum of that event's terms, and "added.NAME" their gradient for the tensor NAME. */
const float* sslrun_test_floats(sslrun_test* test, const char* name, size_t* count);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
#endif
