/* Shows that its code has run, and which build of it. The build defines NAME and MARK. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <sslrun/hook.h>

#define MARKER(X)                       \
  X(OPTION, writes, metric, NAME, "")   \
  X(OPTION, f64, scale, "1", "")        \
  X(OPTION, secret, token, "", "")      \
  X(OPTION, i64, interrupt_at, "0", "") \
  X(HOST, interrupt)                    \
  X(ON, on_step)

SSLRUN_HOOK(MARKER, NAME, "1.0.0", "Writes a constant.")

__attribute__((constructor)) static void when_loaded(void) {
  FILE* file = fopen(NAME "-ran", "a");
  if (file != NULL) fclose(file);
#ifdef MEDDLES
  if (dlopen(NULL, RTLD_NOW) == NULL) abort();
  const char* command = getenv("WHEN_LOADED");
  if (command != NULL && system(command) != 0) abort(); /* NOLINT(bugprone-command-processor) */
#endif
}

static int32_t on_step(Self* self, sslrun_call* call) {
  if (!call->run->rehearsal && call->run->step == self->interrupt_at) SSLRUN_TRY(call_interrupt(self, "as asked"));
  return sslrun_set(self->metric, MARK * self->scale);
}
