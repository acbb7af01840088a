#include <errno.h>

/* As exFAT answers. */
int symlink(const char* target, const char* path) {
  (void)target;
  (void)path;
  errno = EPERM;
  return -1;
}
