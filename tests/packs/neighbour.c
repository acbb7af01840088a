/* A library that nobody has signed. */
#include <stdio.h>

__attribute__((constructor)) static void when_loaded(void) {
  FILE* file = fopen("neighbour-ran", "a");
  if (file != NULL) fclose(file);
}
