#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sslrun/testing.h>

static void check(sslrun_test* test, int32_t status) {
  if (status == SSLRUN_OK) return;
  fprintf(stderr, "%s\n", sslrun_test_error(test));
  exit(EXIT_FAILURE);
}

/* The calls that the hook makes in a step with this loss. */
static const char* step(sslrun_test* test, double loss) {
  sslrun_test_run(test)->loss = loss;
  check(test, sslrun_test_fire(test, "on_backward"));
  return sslrun_test_calls(test);
}

int main(void) {
  sslrun_test* test = sslrun_test_new(sslrun_hook_entry());
  check(test, sslrun_test_option(test, "ratio", "3"));
  assert(strcmp(step(test, 1.0), "") == 0);
  assert(strcmp(step(test, 2.5), "") == 0);

  /* The mean outlives a resume. */
  check(test, sslrun_test_restart(test));
  assert(strcmp(step(test, 9.0), "checkpoint_model(\"jump\")\n") == 0);
  sslrun_test_free(test);
}
