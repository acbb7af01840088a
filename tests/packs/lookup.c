/* Writes the number that a file starts with, which it reads anew at every step. */
#include <stdio.h>
#include <stdlib.h>

#include <sslrun/hook.h>

#define LOOKUP(X)                         \
  X(OPTION, writes, metric, "lookup", "") \
  X(OPTION, path, table, "table.txt", "") \
  X(OPTION, path_list, others, "", "")    \
  X(OPTION, path, log, "lookup.log", "")  \
  X(ON, on_step)

SSLRUN_HOOK(LOOKUP, "lookup", "1.0.0", "Writes a number from a file.")

static int32_t on_step(Self* self, sslrun_call* call) {
  (void)call;
  FILE* file = fopen(self->table, "r");
  if (file == NULL) return SSLRUN_ERROR;
  char line[32] = "";
  const bool has_line = fgets(line, sizeof line, file) != NULL;
  fclose(file);
  return has_line ? sslrun_set(self->metric, strtod(line, NULL)) : SSLRUN_ERROR;
}
